//! A linear mixed model, fitted by restricted maximum likelihood (Patterson and Thompson 1971) with steps by the
//! average information (Gilmour, Thompson and Cullis 1995). It knows nothing of robots.
//!
//! A plain estimate of a variance is often exactly 0, which would make a prediction sure of itself for want of data.
//! So, in the manner of Chung et al. (2013), each deviation has a prior that vanishes at 0. This one peaks at an
//! assumed value and weighs as much as one observation, so the estimate is the assumed value when the data are silent.

use nalgebra::{DMatrix, DVector};

/// Observations that are independent of all others.
pub(super) struct Block {
    pub errors: DVector<f64>,
    /// How they depend on each effect.
    pub slopes: DMatrix<f64>,
    /// Their covariance is the sum of these, each times its variance.
    pub shapes: Vec<DMatrix<f64>>,
}

pub(super) struct Fit {
    /// 0 for those that were held.
    pub effects: DVector<f64>,
    /// Of the effects, given those that were held, whose rows and columns are 0.
    pub covariance: DMatrix<f64>,
    /// What the data tell of all effects: the inverse of their covariance, where that exists.
    pub information: DMatrix<f64>,
    pub variances: DVector<f64>,
    /// How many observations each variance rests on, in effect.
    pub freedom: DVector<f64>,
    /// By how many deviations each block's chi-square exceeds its mean.
    pub misfits: Vec<f64>,
}

/// A variance is at least this share of the assumed one, so that exact data leave the covariance invertible.
const FLOOR: f64 = 1e-6;

const MOST_STEPS: usize = 100;

/// The fit at these variances, and the step of their logarithms towards the best.
fn attempt(
    blocks: &[Block],
    free: &[usize],
    variances: &DVector<f64>,
    assumed: &DVector<f64>,
) -> Option<(Fit, DVector<f64>)> {
    let (size, kinds) = (blocks.first()?.slopes.ncols(), variances.len());
    let (mut information, mut pull, mut weights) =
        (DMatrix::zeros(size, size), DVector::zeros(size), Vec::new());
    for block in blocks {
        let mut covariance = DMatrix::zeros(block.errors.len(), block.errors.len());
        for (shape, variance) in block.shapes.iter().zip(variances) {
            covariance
                .as_mut_slice()
                .iter_mut()
                .zip(shape.as_slice())
                .for_each(|(sum, own)| *sum += variance * own);
        }
        let weight = covariance.cholesky()?.inverse();
        let weighted = &weight * &block.slopes;
        information += weighted.tr_mul(&block.slopes);
        pull += weighted.tr_mul(&block.errors);
        weights.push((weight, weighted));
    }
    let choice = DMatrix::identity(size, size).select_columns(free);
    let covariance =
        &choice * (choice.tr_mul(&information) * &choice).cholesky()?.inverse() * choice.transpose();
    let effects = &covariance * pull;

    let (mut seen, mut freedom) = (DVector::zeros(kinds), DVector::zeros(kinds));
    let (mut curvature, mut misfits) = (DMatrix::zeros(kinds, kinds), Vec::new());
    for (block, (weight, weighted)) in blocks.iter().zip(&weights) {
        let residual = &block.errors - &block.slopes * &effects;
        let scaled = weight * &residual;
        let projection = weight - weighted * &covariance * weighted.transpose();
        let parts: Vec<_> =
            block.shapes.iter().zip(variances).map(|(shape, variance)| shape * &scaled * *variance).collect();
        let parts = DMatrix::from_columns(&parts);
        seen += parts.tr_mul(&scaled);
        freedom += DVector::from_fn(kinds, |kind, _| variances[kind] * block.shapes[kind].dot(&projection));
        curvature += parts.transpose() * (&projection * &parts) / 2.0;
        let count = residual.len() as f64;
        misfits.push((residual.dot(&scaled) - count) / (2.0 * count).sqrt());
    }
    let mut gradient: DVector<f64> = (seen - &freedom) / 2.0;
    for kind in 0..kinds {
        let share = variances[kind] / (variances[kind] + assumed[kind]);
        // With the gradient in the curvature, a step from far away changes a variance by a factor of e at most.
        curvature[(kind, kind)] += gradient[kind].abs() + share * (1.0 - share) + 0.1;
        gradient[kind] += 0.5 - share;
    }
    let step = curvature.cholesky()?.solve(&gradient).map(|step| step.clamp(-2.0, 2.0));
    Some((Fit { effects, covariance, information, variances: variances.clone(), freedom, misfits }, step))
}

/// Fits the `free` effects and all variances, from those in `start`. Nothing, if the data do not determine them.
pub(super) fn fit(
    blocks: &[Block],
    free: &[usize],
    start: &DVector<f64>,
    assumed: &DVector<f64>,
) -> Option<Fit> {
    let (mut fit, mut step) = attempt(blocks, free, start, assumed)?;
    for _ in 0..MOST_STEPS {
        let next = fit
            .variances
            .zip_zip_map(&step, assumed, |now, step, assumed| (now * step.exp()).max(FLOOR * assumed));
        if next.zip_map(&fit.variances, |next, now| (next / now).ln()).amax() < 0.005 {
            break;
        }
        // Variances that are many powers of ten apart can defeat the arithmetic. Those before are then as good.
        let Some(better) = attempt(blocks, free, &next, assumed) else { break };
        (fit, step) = better;
    }
    fit.effects.iter().chain(&fit.variances).all(|number| number.is_finite()).then_some(fit)
}
