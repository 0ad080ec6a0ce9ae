//! A linear mixed model, fitted by restricted maximum likelihood (Patterson and Thompson 1971) with steps by the
//! average information (Gilmour, Thompson and Cullis 1995). It knows nothing of robots.
//!
//! A plain estimate of a variance is often exactly 0, which would make a prediction overconfident for lack of data.
//! So, following Chung et al. (2013), each standard deviation has a prior that vanishes at 0. Ours peaks at an
//! assumed value and has the weight of one observation, so the estimate is the assumed value when the data say
//! nothing about it.

use nalgebra::{DMatrix, DVector};

/// A group of observations that is independent of all other groups.
pub(super) struct Block {
    /// The observations, which are the errors of the model at the point where it was linearised.
    pub errors: DVector<f64>,
    /// The design matrix: the derivative of each observation with respect to each fixed effect.
    pub slopes: DMatrix<f64>,
    /// The variance components. The observations' covariance is the sum of these matrices, each times its variance.
    pub components: Vec<DMatrix<f64>>,
}

/// The estimates of the fixed effects and of the variances.
pub(super) struct Fit {
    /// The fixed effects. Those that were not free are 0.
    pub effects: DVector<f64>,
    /// The covariance of the free effects. The rows and columns of the others are 0.
    pub covariance: DMatrix<f64>,
    /// The Fisher information of all effects, free or not.
    pub information: DMatrix<f64>,
    pub variances: DVector<f64>,
    /// The effective number of observations that each variance was estimated from.
    pub freedom: DVector<f64>,
    /// For each block, by how many standard deviations its chi-square statistic exceeds the expected value.
    pub misfits: Vec<f64>,
}

/// A variance is at least this share of the assumed one, so that exact data leave the covariance invertible.
const FLOOR: f64 = 1e-6;

const MOST_STEPS: usize = 100;

/// One iteration: the generalised least-squares fit at these variances, and the Newton step that improves the
/// logarithms of the variances. It gives `None` if a matrix is not positive definite.
fn iterate(
    blocks: &[Block],
    free: &[usize],
    variances: &DVector<f64>,
    assumed: &DVector<f64>,
) -> Option<(Fit, DVector<f64>)> {
    let (size, kinds) = (blocks.first()?.slopes.ncols(), variances.len());
    let (mut information, mut weighted_errors, mut weights) =
        (DMatrix::zeros(size, size), DVector::zeros(size), Vec::new());
    for block in blocks {
        let mut covariance = DMatrix::zeros(block.errors.len(), block.errors.len());
        for (component, variance) in block.components.iter().zip(variances) {
            covariance.zip_apply(component, |sum, entry| *sum += variance * entry);
        }
        let weight = covariance.cholesky()?.inverse();
        let weighted = &weight * &block.slopes;
        information += weighted.tr_mul(&block.slopes);
        weighted_errors += weighted.tr_mul(&block.errors);
        weights.push((weight, weighted));
    }
    let selection = DMatrix::identity(size, size).select_columns(free);
    let covariance = &selection
        * (selection.tr_mul(&information) * &selection).cholesky()?.inverse()
        * selection.transpose();
    let effects = &covariance * weighted_errors;

    // The gradient and the average information of the restricted likelihood, in the logarithms of the variances.
    let (mut observed, mut freedom) = (DVector::zeros(kinds), DVector::zeros(kinds));
    let (mut curvature, mut misfits) = (DMatrix::zeros(kinds, kinds), Vec::new());
    for (block, (weight, weighted)) in blocks.iter().zip(&weights) {
        let residual = &block.errors - &block.slopes * &effects;
        let scaled = weight * &residual;
        let projection = weight - weighted * &covariance * weighted.transpose();
        let terms = block.components.iter().zip(variances);
        let parts: Vec<_> = terms.map(|(component, variance)| component * &scaled * *variance).collect();
        let parts = DMatrix::from_columns(&parts);
        observed += parts.tr_mul(&scaled);
        freedom +=
            DVector::from_fn(kinds, |kind, _| variances[kind] * block.components[kind].dot(&projection));
        curvature += parts.transpose() * (&projection * &parts) / 2.0;
        let count = residual.len() as f64;
        misfits.push((residual.dot(&scaled) - count) / (2.0 * count).sqrt());
    }
    let mut gradient: DVector<f64> = (observed - &freedom) / 2.0;
    for kind in 0..kinds {
        let share = variances[kind] / (variances[kind] + assumed[kind]);
        // The terms in `share` are the prior's. Adding the size of the gradient to the curvature damps the step, so
        // that far from the optimum it changes a variance by a factor of about e.
        curvature[(kind, kind)] += gradient[kind].abs() + share * (1.0 - share) + 0.1;
        gradient[kind] += 0.5 - share;
    }
    let step = curvature.cholesky()?.solve(&gradient).map(|step| step.clamp(-2.0, 2.0));
    Some((Fit { effects, covariance, information, variances: variances.clone(), freedom, misfits }, step))
}

/// Fits the `free` effects and all the variances, beginning with the variances in `start`. It gives `None` if the
/// data do not determine them.
pub(super) fn fit(
    blocks: &[Block],
    free: &[usize],
    start: &DVector<f64>,
    assumed: &DVector<f64>,
) -> Option<Fit> {
    let (mut fit, mut step) = iterate(blocks, free, start, assumed)?;
    for _ in 0..MOST_STEPS {
        let next = fit
            .variances
            .zip_zip_map(&step, assumed, |now, step, assumed| (now * step.exp()).max(FLOOR * assumed));
        if next.zip_map(&fit.variances, |next, now| (next / now).ln()).amax() < 0.005 {
            break;
        }
        // The arithmetic can break down when the variances are many orders of magnitude apart. The last fit is kept
        // then.
        let Some(better) = iterate(blocks, free, &next, assumed) else { break };
        (fit, step) = better;
    }
    fit.effects.iter().chain(&fit.variances).all(|number| number.is_finite()).then_some(fit)
}
