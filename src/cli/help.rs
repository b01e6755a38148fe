//! The examples at the end of each command's help. They fit 80 columns, so that none is wrapped.

pub const ALL: &str = r"Examples:
  riskbound report model.onnx test.npz --norm inf --eps 2/255,8/255 \
    --html report.html
  riskbound risk model.onnx test.csv --norm 2 --eps 0.5 --require-risk-below 0.1
  riskbound distance train.npz test.npz --norm 2 --order 1

`riskbound COMMAND --help` has a command's options, and more examples.

Exit status:
  0    success
  1    any other failure
  2    bad input
  3    the risk is not proven to be below the limit of --require-risk-below
  130  interrupted; after one Ctrl-C the report is valid but wider";

pub const REPORT: &str = r"Examples:
  riskbound report model.onnx test.npz --norm inf --eps 2/255,8/255 \
    --html report.html
  riskbound report model.onnx test.csv --norm 2 --eps 0.5 --domain 0,16 \
    --train-data train.csv
  riskbound report plain.onnx robust.onnx test.npz --norm inf --eps 0.1 \
    --html comparison.html";

pub const RISK: &str = r"Examples:
  riskbound risk model.onnx images.npy --labels labels.npy --norm 2 \
    --eps 0.5 --witnesses found.npz
  riskbound risk model.onnx test.npz --norm inf --eps 8/255 --budget 600 \
    --json risk.json
  riskbound risk model.onnx test.npz --norm inf --eps 8/255 \
    --require-risk-below 0.4";

pub const WASSERSTEIN: &str = r"Examples:
  riskbound wasserstein model.onnx test.npz --norm inf --eps 0.01 \
    --order 1,2,inf
  riskbound wasserstein svm.onnx test.csv --norm 2 --eps 0.1 --loss hinge \
    --label-cost 1
  riskbound wasserstein svm.onnx test.csv --norm 2 --eps 0.1 --order 2 \
    --distribution worst.npz";

pub const BOUND: &str = r"Examples:
  riskbound bound svm.onnx train.csv --norm 2 --eps 0.3 --domain ball:1
  riskbound bound model.onnx test.npz --norm 2 --eps 0.3 \
    --train-data train.npz --gamma 2";

pub const DISTANCE: &str = r"Examples:
  riskbound distance train.npz test.npz --norm 2 --order 1 --sample 5000
  riskbound distance test.csv worst.npz --norm 2 --order 2 --label-cost 1 \
    --plan plan.npz";

pub const MERGE: &str = r"Examples:
  riskbound report model.onnx test.npz --norm inf --eps 0.1 --shard 1/2 \
    --json part-1.json
  riskbound report model.onnx test.npz --norm inf --eps 0.1 --shard 2/2 \
    --json part-2.json
  riskbound merge part-1.json part-2.json --html report.html";

pub const INSPECT: &str = r"Examples:
  riskbound inspect model.onnx
  riskbound inspect model.onnx --mean 0.1307 --std 0.3081 --json -";

pub const TRAIN: &str = r"Examples:
  riskbound train train.npz --method fdro --norm inf --eps 0.1 --epochs 10 \
    --out model.onnx
  riskbound train train.npz --method ibp --norm inf --eps 8/255 \
    --validation 0.1 --out model.onnx
  riskbound train table.csv --method wasserstein-svm --norm 2 --eps 0.05 \
    --label-cost 1 --out svm.onnx";

pub const COMPLETIONS: &str = r"Examples:
  riskbound completions bash \
    > ~/.local/share/bash-completion/completions/riskbound
  riskbound completions zsh > ~/.zfunc/_riskbound
  riskbound completions fish > ~/.config/fish/completions/riskbound.fish";
