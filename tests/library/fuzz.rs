//! Damaged copies of the files in `corpus/` are read or refused, and nothing panics.
//!
//! `RISKBOUND_FUZZ=FIRST..LAST` picks other rounds. A failing copy is kept, to join the corpus as
//! `refused-*` once it is refused.

use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use riskbound::{Analysis, Dataset, Effort, Error, Model, Norm, Result, Settings};

const WORDS: [&[u8]; 12] = [
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\x7f\xff\xff\xff",
    b"\0\0\0\0",
    b"\0\0\xc0\x7f",
    b"\0\0\x80\x7f",
    b"18446744073709551615",
    b"1e999",
    b"-",
    b"\"",
    b",",
    b"\n",
    "\u{feff}".as_bytes(),
];

/// A few changes, most of which keep the length, since binary formats state their lengths.
fn mutate(bytes: &mut Vec<u8>, random: &mut ChaCha8Rng) {
    for _ in 0..random.random_range(1..=3) {
        let (at, other) =
            (random.random_range(0..bytes.len()), random.random_range(0..bytes.len()));
        let word = WORDS[random.random_range(0..WORDS.len())];
        match random.random_range(0..12) {
            0 => bytes.truncate(at + 1),
            1 => drop(bytes.splice(at..at, word.iter().copied())),
            2 => drop(
                bytes.splice(at..at, bytes[other..].iter().take(9).copied().collect::<Vec<_>>()),
            ),
            3 => bytes[at..].iter_mut().zip(word).for_each(|(byte, new)| *byte = *new),
            4 => bytes[at] = random.random(),
            5 => bytes[at] ^= 1 << random.random_range(0..8),
            6 => bytes[at] = bytes[other],
            7 => bytes[at] = bytes[at].wrapping_add(1),
            8 => bytes[at] = bytes[at].wrapping_sub(1),
            // The place of a small number is more likely to be a size or an axis.
            _ => {
                let small = bytes[at..].iter_mut().find(|byte| **byte < 8);
                small.into_iter().for_each(|byte| *byte = random.random_range(0..5));
            }
        }
    }
}

/// Reads a file as its name says, and analyses it if it is a model.
fn exercise(file: &Path) -> Result<()> {
    match file.extension().unwrap().to_str().unwrap() {
        "png" | "jpg" => Dataset::load(file.ancestors().nth(2).unwrap()).map(drop),
        "onnx" => {
            let model = Model::load(file)?;
            let shape = [&[1], model.input_shape()].concat();
            let example = riskbound::ndarray::ArrayD::from_elem(shape, 0.3);
            let label = model.class_names().map_or("0", |names| &names[0]);
            let data = Dataset::from_arrays(example.view(), Some([label].into_iter().collect()))?;
            let mut settings = Settings::new(Norm::L2, [0.1]);
            settings.effort = Effort::Fast;
            Analysis::new(&model, &data, settings)?.risk().map(drop)
        }
        _ => Dataset::load(file).map(drop),
    }
}

#[test]
fn damaged_files_are_read_or_refused() {
    let rounds = std::env::var("RISKBOUND_FUZZ").unwrap_or("0..150".into());
    let (first, last) = rounds.split_once("..").expect("RISKBOUND_FUZZ is FIRST..LAST");
    let corpus = std::fs::read_dir("tests/library/corpus").unwrap();
    let corpus: Vec<PathBuf> = corpus.map(|entry| entry.unwrap().path()).collect();
    assert!(!corpus.is_empty());
    for seed in corpus {
        let mut folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("0")).unwrap();
        let file = folder.path().join("0").join(seed.file_name().unwrap());
        let original = std::fs::read(&seed).unwrap();
        let mut is_read = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            match std::panic::catch_unwind(|| exercise(&file)) {
                Ok(Ok(())) => true,
                Ok(Err(Error::Input(_))) => false,
                failure => {
                    folder.disable_cleanup(true);
                    panic!("{} gives {failure:?}", file.display())
                }
            }
        };
        let is_finding = seed.file_name().unwrap().to_string_lossy().starts_with("refused-");
        assert_eq!(is_read(&original), !is_finding, "{}", seed.display());
        for round in (first.parse().unwrap()..last.parse().unwrap()).filter(|_| !is_finding) {
            let mut bytes = original.clone();
            mutate(&mut bytes, &mut ChaCha8Rng::seed_from_u64(round));
            is_read(&bytes);
        }
    }
}
