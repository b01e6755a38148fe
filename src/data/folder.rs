//! A folder with one folder of images for each class.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::Content;
use super::images::Stack;
use super::limit::Limit;
use crate::error::{Place, Result, refuse};
use crate::files::{Source, digest, name_of, open_regular};

/// What file managers and archivers leave in folders, beside hidden files.
const LITTER: [&str; 3] = ["thumbs.db", "desktop.ini", "__macosx"];

const LAYOUT: &str = "a folder of data holds one folder of PNG or JPEG images for each class";

/// The entries of a folder, in the order of their names.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = listed.at("cannot read").in_file(folder)?;
    paths.retain(|path| {
        let name = name_of(path).to_lowercase();
        !name.starts_with('.') && !LITTER.contains(&&*name)
    });
    paths.sort();
    Ok(paths)
}

/// The images with their folders' names as labels, and a source that stands for all of them.
pub(super) fn read(root: &Path) -> Result<(Content, Source)> {
    let (mut files, mut size) = (Vec::new(), 0);
    for class in entries(root)?.into_iter().filter(|path| path.is_dir()) {
        for file in entries(&class)? {
            match file.metadata().at("cannot read").in_file(&file)? {
                found if found.is_dir() => refuse!("{}: {LAYOUT}, and no deeper", file.display()),
                found => size += found.len(),
            }
            files.push((name_of(&class), file));
        }
    }
    if files.is_empty() {
        refuse!("{}: there are no examples: {LAYOUT}", root.display());
    }
    let (mut stack, mut listing) = (Stack::new(files.len(), Limit::of_size(size)), String::new());
    for (class, file) in &files {
        let mut bytes = Vec::new();
        let read =
            open_regular(file).and_then(|mut open| open.read_to_end(&mut bytes).at("cannot read"));
        read.and_then(|_| stack.push(&bytes)).in_file(file)?;
        listing += &format!("{}  {class}/{}\n", digest(&bytes), name_of(file));
    }
    let name = name_of(&root.canonicalize().in_file(root)?);
    let content = Content {
        note: Some("Each image's label is the name of its folder."),
        ..Content::new(stack.finish(), Some(files.iter().map(|file| &file.0).collect()))
    };
    Ok((content, Source { path: root.into(), ..Source::of_bytes(&name, listing.as_bytes()) }))
}
