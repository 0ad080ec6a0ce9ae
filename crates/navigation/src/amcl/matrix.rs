//! Matrices of three rows and columns, for poses.

use std::array::from_fn;

pub(super) type Vector = [f64; 3];

pub(super) fn inner(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Matrix(pub [Vector; 3]);

impl Matrix {
    pub const ZERO: Self = Self([[0.0; 3]; 3]);
    pub const IDENTITY: Self = Self([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);

    /// The symmetric matrix with this upper triangle.
    pub fn from_triangle([a, b, c, d, e, f]: [f64; 6]) -> Self {
        Self([[a, b, c], [b, d, e], [c, e, f]])
    }

    pub fn triangle(&self) -> [f64; 6] {
        let [[a, b, c], [_, d, e], [_, _, f]] = self.0;
        [a, b, c, d, e, f]
    }

    /// A vector times its own transpose.
    pub fn outer(vector: Vector) -> Self {
        Self(vector.map(|a| vector.map(|b| a * b)))
    }

    pub fn transposed(&self) -> Self {
        Self(from_fn(|i| self.0.map(|row| row[i])))
    }

    /// This matrix plus `times` the other.
    pub fn plus(&self, other: &Self, times: f64) -> Self {
        Self(from_fn(|i| from_fn(|j| self.0[i][j] + times * other.0[i][j])))
    }

    pub fn apply(&self, vector: Vector) -> Vector {
        self.0.map(|row| inner(row, vector))
    }

    pub fn times(&self, other: &Self) -> Self {
        let columns = other.transposed();
        Self(self.0.map(|row| columns.apply(row)))
    }

    /// The inverse and the determinant.
    pub fn inverse(&self) -> (Self, f64) {
        let entry = |i: usize, j: usize| self.0[i % 3][j % 3];
        let cofactor =
            |i, j| entry(i + 1, j + 1) * entry(i + 2, j + 2) - entry(i + 1, j + 2) * entry(i + 2, j + 1);
        let cofactors = Self(from_fn(|i| from_fn(|j| cofactor(i, j))));
        let determinant = inner(self.0[0], cofactors.0[0]);
        (Self::ZERO.plus(&cofactors.transposed(), 1.0 / determinant), determinant)
    }

    /// The lower triangular factor of a covariance, which may be singular.
    pub fn cholesky(&self) -> Self {
        let mut lower = Self::ZERO;
        for j in 0..3 {
            let pivot = self.0[j][j] - inner(lower.0[j], lower.0[j]);
            if pivot > 1e-12 * (1.0 + self.0[j][j].abs()) {
                for i in j + 1..3 {
                    lower.0[i][j] = (self.0[i][j] - inner(lower.0[i], lower.0[j])) / pivot.sqrt();
                }
                lower.0[j][j] = pivot.sqrt();
            }
        }
        lower
    }
}
