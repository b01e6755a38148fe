//! The command, on the studies that ship with it and on small ones of a user.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use riskbound::{Analysis, Dataset, Domain, Model, Norm, Settings};
use tempfile::TempDir;

type Row = HashMap<String, String>;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder with its own cache and results.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, study: &Path) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_experiments"));
        command.arg(study).args(["--cache", "cache", "--out", "out", "--threads", "1"]);
        command
            .current_dir(self.0.path())
            .env("NO_PROXY", "127.0.0.1")
            .env("no_proxy", "127.0.0.1");
        command
    }

    /// The exit status and the standard error.
    fn run(&self, study: &Path, options: &[&str]) -> (i32, String) {
        let output = self.command(study).args(options).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    /// Runs a study to its end, and gives its progress.
    fn finish(&self, study: &Path, options: &[&str]) -> String {
        let (status, progress) = self.run(study, options);
        assert_eq!(status, 0, "{progress}");
        progress
    }

    /// A study of a table with two separate clouds, with `rest` after its first SVM.
    fn study(&self, data: &str, rest: &str) -> PathBuf {
        let rows = (0..40).map(|i| format!("{},{},{}\n", i % 2 * 4 + i % 3, i % 5, i % 2));
        std::fs::write(self.path("rows.csv"), format!("a,b,label\n{}", rows.collect::<String>()))
            .unwrap();
        let text = format!(
            "title = 'Clouds'\n[data.clouds]\ntrain = 'rows.csv'\ntest = 'rows.csv'\n{data}\n\
             [defaults]\ndata = 'clouds'\nnorm = 2\neps = 0.5\n\
             measure.test = {{ kind = 'risk', norm = 2, eps = [0.5, 2] }}\n\
             [sets.main.models.first]\nsvm.method.name = 'robust'\n{rest}\n"
        );
        std::fs::write(self.path("study.toml"), text).unwrap();
        self.path("study.toml")
    }

    fn rows(&self, name: &str) -> Vec<Row> {
        let mut reader = csv::Reader::from_path(self.path("out").join(name)).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }

    /// The two ends of the one number with these labels.
    fn number(&self, labels: &[(&str, &str)]) -> [f64; 2] {
        let mut rows = self.rows("numbers.csv");
        rows.retain(|row| labels.iter().all(|(label, value)| row[*label] == *value));
        assert_eq!(rows.len(), 1, "{labels:?}");
        ["lower", "upper"].map(|end| rows[0][end].parse().unwrap())
    }
}

#[test]
fn the_template_gives_the_librarys_brackets() {
    let desk = Desk::new();
    desk.finish(&in_project("studies/template.toml"), &[]);
    let model = Model::load(in_project("../examples/digits/model.onnx")).unwrap();
    let data = Dataset::load(in_project("../examples/digits/test.csv")).unwrap();
    let data = data.select(&riskbound::data::Rows::Sample(200).choose(600, 0).unwrap()).unwrap();
    let mut settings = Settings::new(Norm::Linf, [0.25, 0.5, 1.0]);
    settings.domain = Some(Domain::Box { lo: 0.0, hi: 16.0 });
    let risk =
        Analysis::new(&model, &data, settings).unwrap().risk().unwrap().pointwise[2].empirical;
    let at = |label, value| desk.number(&[(label, value), ("quantity", "risk"), ("eps", "1")]);
    assert_eq!(at("model", "network"), [risk.lower.0, risk.upper.0]);
    assert!(at("radius", "1")[1] < at("radius", "0")[0]);
    assert!(desk.text("out/report.html").contains(&desk.text("out/risks.svg")));
}

#[test]
fn the_guarantees_are_sums_of_their_terms_and_lie_above_the_risks() {
    let desk = Desk::new();
    desk.finish(&in_project("studies/guarantees.toml"), &["--scale", "tiny"]);
    assert!(desk.text("out/report.html").contains("0 of 24 guarantees lie below"));
    let best = &desk.rows("uniform.csv")[0];
    let value = |column: &str| best[column].parse::<f64>().unwrap();
    let terms: f64 = ["empirical", "complexity", "adversary", "confidence"].map(value).iter().sum();
    assert!((terms / value("bound") - 1.0).abs() < 2e-3 && value("bound") > value("risk"));
}

#[cfg(feature = "torch")]
#[test]
fn the_papers_studies_run_at_a_tiny_scale() {
    let desk = Desk::new();
    desk.finish(&in_project("studies/staib-jegelka.toml"), &["--scale", "tiny"]);
    for figure in ["1a", "1b", "1c", "2", "3"] {
        assert!(desk.text(&format!("out/figure-{figure}.svg")).contains("<polyline"));
    }
    let claims = desk.rows("claims.csv");
    assert!(claims.len() > 9 && claims.iter().all(|claim| claim["verdict"] == "inconclusive"));
    let spread = |p| desk.number(&[("quantity", "spread"), ("p", p)])[0];
    assert!(spread("7") < spread("2"));

    desk.finish(&in_project("studies/tu-zhang-tao.toml"), &["--scale", "tiny"]);
    assert!(desk.rows("svm-ranking.csv").iter().all(|row| row["digits"].ends_with("(4 models)")));
    let corollary = [("set", "svm-eps"), ("bound", "Corollary 1"), ("reading", "as printed")];
    let term =
        |eps| desk.number(&[&corollary[..], &[("term", "lambda_range"), ("eps", eps)]].concat())[1];
    assert!((term("10") / term("30") - 3.0).abs() < 1e-6, "Remark 4's term falls as 1/ε");
}

#[cfg(feature = "torch")]
#[test]
fn every_scale_of_every_study_is_valid() {
    let scales =
        [("staib-jegelka", "laptop"), ("staib-jegelka", "paper"), ("tu-zhang-tao", "laptop")];
    for (study, scale) in scales.into_iter().chain([("guarantees", "laptop")]) {
        let study = in_project(&format!("studies/{study}.toml"));
        let output =
            Desk::new().command(&study).args(["--list", "--scale", scale]).output().unwrap();
        assert!(output.status.success() && output.stdout.lines().count() > 10, "{output:?}");
    }
}

#[cfg(feature = "torch")]
#[test]
fn a_diverged_run_is_named_and_the_others_go_on() {
    let desk = Desk::new();
    let wild = "network = { method.name = 'erm', optimiser.name = 'sgd', learning_rate = 1e20, epochs = 3 }";
    desk.finish(&desk.study("", &format!("[sets.main.models.wild]\n{wild}")), &[]);
    assert!(desk.text("out/report.html").contains("model wild, data clouds: training diverged"));
    assert!(desk.rows("numbers.csv").iter().all(|row| row["model"] == "first"));
}

#[test]
fn a_killed_study_goes_on_to_the_same_numbers() {
    let sweep = format!("vary.radius = {:?}\neps = '$radius'", Vec::from_iter(0..30));
    let (killed, whole) = (Desk::new(), Desk::new());
    let study = killed.study("", &sweep);
    let mut child =
        killed.command(&study).stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stderr.take().unwrap()).lines().nth(2).unwrap().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(killed.finish(&study, &[]).matches("reused").count() >= 3);
    assert_eq!(whole.finish(&whole.study("", &sweep), &[]).matches("reused").count(), 0);
    assert_eq!(killed.text("out/numbers.csv"), whole.text("out/numbers.csv"));

    assert_eq!(killed.finish(&study, &[]).matches("reused").count(), 30);
    std::fs::write(killed.path("rows.csv"), killed.text("rows.csv") + "9,9,1\n").unwrap();
    assert_eq!(killed.finish(&study, &[]).matches("reused").count(), 0);
}

/// The address of a server that answers one request with `body`.
fn serve_once(body: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    url
}

#[test]
fn a_download_is_checked_and_kept() {
    let desk = Desk::new();
    desk.study("", "");
    let rows = desk.text("rows.csv");
    let study = |body: String| {
        let (url, sha256) = (serve_once(body), riskbound::files::digest(rows.as_bytes()));
        let study = desk.study(&format!("url = '{url}'\nsha256.'rows.csv' = '{sha256}'"), "");
        std::fs::write(desk.path("rows.csv"), "another file of that name").unwrap();
        study
    };
    let (status, message) = desk.run(&study(rows.clone() + "0,0,0\n"), &[]);
    assert!(status == 2 && message.contains("does not have the checksum"), "{message}");
    assert!(!desk.path("cache/data").exists());
    let study = study(rows.clone());
    assert!(desk.finish(&study, &[]).contains("Downloading"));
    assert!(!desk.finish(&study, &[]).contains("Downloading"));
}

#[test]
fn names_stay_text() {
    let desk = Desk::new();
    let rest = "[sets.main.models.'=1+1<script>']\nsvm = {}\n[[page]]\nkind = 'figure'\nname = 'plot'\n\
        caption = '<script>'\nselect = { quantity = 'risk' }\nx = 'eps'\nseries = ['model']\naxes = ['<script>', '']";
    desk.finish(&desk.study("", rest), &[]);
    assert!(!desk.text("out/report.html").contains("<script"));
    assert!(desk.text("out/plot.svg").contains("=1+1&lt;script&gt;"));
    assert_eq!(desk.rows("numbers.csv").last().unwrap()["model"], "'=1+1<script>");
}

#[test]
fn a_bad_study_is_refused_with_its_place() {
    let table = |name: &str, select: &str| {
        format!(
            "[[page]]\nkind = 'table'\nname = '{name}'\ntitle = ''\nselect = {select}\nrows = []\ncolumns = []"
        )
    };
    let sweep = |name| format!("vary.{name} = {:?}\n", Vec::from_iter(0..50));
    let cases = [
        ("eps = ".into(), "line 13"),
        ("epochs = 3".into(), "set main, model first: unknown field `epochs`"),
        ("eps = '$radius'".into(), "$radius is not one of the variables"),
        ("vary.eps = [1]".into(), "`eps` is a label of the results"),
        ("file = 'model.onnx'".into(), "exactly one of `file`, `network` and `svm`"),
        ("data = 'cloud'".into(), "the data is not one of"),
        ("n = 41".into(), "41 rows were asked for, and there are 40"),
        ("classes = [0, 2]".into(), "no example has the label 2"),
        ("measure.test.eps = [-1]".into(), "measure.test: ε must be"),
        ("measure.more.kind = 'budgets'".into(), "only FDRO and FWDRO learn budgets"),
        (["a", "b", "c"].map(sweep).concat(), "at most 10000 runs"),
        (table("t", "{ quantity = 'risk' }"), "[[page]] number 1: numbers with the eps 0.5 and 2"),
        (table("t", "{ quantity = 'risks' }"), "selects no row"),
        (table("../t", "{}"), "not a plain file name"),
        (table("numbers", "{}"), "would overwrite"),
    ];
    for (rest, cause) in cases {
        let desk = Desk::new();
        let (status, message) = desk.run(&desk.study("", &rest), &[]);
        assert!(status == 2 && message.contains(cause), "{rest}\n{message}");
    }
}
