use clap::ValueEnum;
fn main() {
    let a: Vec<String> = std::env::args().collect();
    let t = std::time::Instant::now();
    let model = riskbound::model::Model::load(&a[1]).unwrap();
    let o =
        riskbound::data::ReadOptions { labels: Some(a[3].clone().into()), ..Default::default() };
    let data = riskbound::data::Dataset::read(&a[2], &o).unwrap();
    let l = t.elapsed();
    let eps: Vec<f64> = a[5].split(',').map(|e| e.parse().unwrap()).collect();
    riskbound::analysis::quick(
        &model,
        &data,
        a[8].parse().unwrap(),
        a[4].parse().unwrap(),
        &eps,
        ValueEnum::from_str(&a[6], true).unwrap(),
        ValueEnum::from_str(&a[7], true).unwrap(),
    )
    .unwrap();
    println!("load {l:.0?} total {:.2?}", t.elapsed());
}
