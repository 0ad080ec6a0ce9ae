//! Finds what a misspelt name may have meant.

/// The candidate that is nearest to `name` without being it, if one is near enough for `name` to be a typing error.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 200;
    if name.len() > LONGEST {
        return None;
    }
    let lower = name.to_lowercase();
    let own = lower.rsplit('.').next().unwrap_or_default().chars().count();
    let allowed = (own / 3).min(3);
    (candidates.into_iter())
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}
