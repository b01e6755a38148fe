use crate::profile::*;
pub fn quick(
    model: &crate::model::Model,
    data: &crate::data::Dataset,
    n: usize,
    norm: crate::threat::Norm,
    eps: &[f64],
    side: Side,
    effort: Effort,
) -> crate::Result<()> {
    let domain = data.default_domain();
    let sample = crate::data::Sample::new(data, (0..n).collect(), model, None, &domain)?;
    let mut s = Survey::new(Terms {
        model,
        sample: &sample,
        norm,
        domain: &domain,
        score: crate::margin::Score::Margin,
        effort,
        side,
        seed: 0,
        errors_only: true,
        keep: Keep::First(0),
        progress: &(),
    });
    s.decide(eps, None)?;
    for &e in eps {
        let c = |v| s.cases.iter().filter(|c| c.profile.verdict(e) == v).count();
        print!("att {} notcert {} ", c(Verdict::Attacked), n - c(Verdict::Certified));
    }
    Ok(())
}
