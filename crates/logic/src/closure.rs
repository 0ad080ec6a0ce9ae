//! Algebraic closure (path consistency): a matrix of RCC-8 relations is narrowed until every triangle of regions
//! agrees with the composition table. Narrowings are recorded on a trail, so that a search can undo them.

use std::collections::VecDeque;

use super::rcc8::{ANY, WITH_BASE, compose, converse};

/// Rows are worked on this many cells at a time.
const LANES: usize = 32;

pub(super) type Pair = (u32, u32);

/// Three regions, of which the first two have no relation left.
pub(super) type Triangle = [u32; 3];

#[derive(Clone, Debug, Default)]
pub(super) struct Closure {
    size: usize,
    stride: usize,
    cells: Vec<u8>,
    /// Pairs whose triangles have yet to be checked.
    queue: VecDeque<Pair>,
    queued: Vec<bool>,
    /// Every narrowing, with the relation before it.
    pub trail: Vec<(Pair, u8)>,
    /// The pairs that have been checked, as a measure of work.
    pub checked: u64,
}

impl Closure {
    /// So many regions, about which nothing is known.
    pub(super) fn new(size: usize) -> Self {
        let stride = size.next_multiple_of(LANES);
        let mut cells = vec![ANY.0; size * stride];
        (0..size).for_each(|region| cells[region * stride + region] = vipars_base::RelationSet::EQ.0);
        Self { size, stride, queued: vec![false; cells.len()], cells, ..Self::default() }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    #[inline]
    fn cell(&self, (a, b): Pair) -> usize {
        a as usize * self.stride + b as usize
    }

    #[inline]
    pub(super) fn get(&self, pair: Pair) -> u8 {
        self.cells[self.cell(pair)]
    }

    #[inline]
    fn write(&mut self, (a, b): Pair, relation: u8) {
        let (there, back) = (self.cell((a, b)), self.cell((b, a)));
        (self.cells[there], self.cells[back]) = (relation, converse(relation));
    }

    /// Replaces a relation without recording that on the trail, and queues its triangles to be checked.
    #[inline]
    pub(super) fn set(&mut self, (a, b): Pair, relation: u8) {
        self.write((a, b), relation);
        let pair = (a.min(b), a.max(b));
        let cell = self.cell(pair);
        if relation != ANY.0 && !std::mem::replace(&mut self.queued[cell], true) {
            self.queue.push_back(pair);
        }
    }

    /// Narrows a relation on the trail, because of the region `via`.
    #[inline]
    pub(super) fn narrow(&mut self, pair: Pair, allowed: u8, via: u32) -> Result<(), Triangle> {
        let before = self.get(pair);
        if before & allowed == 0 {
            return Err([pair.0, pair.1, via]);
        }
        if before & !allowed != 0 {
            self.trail.push((pair, before));
            self.set(pair, before & allowed);
        }
        Ok(())
    }

    /// Takes back the narrowings after the first `length`, and drops the checks that are waiting.
    pub(super) fn undo(&mut self, length: usize) {
        while let Some(pair) = self.queue.pop_back() {
            let cell = self.cell(pair);
            self.queued[cell] = false;
        }
        while self.trail.len() > length
            && let Some((pair, before)) = self.trail.pop()
        {
            self.write(pair, before);
        }
    }

    /// Narrows a relation that has been widened, by all its triangles.
    pub(super) fn revise(&mut self, (a, b): Pair) -> Result<(), Triangle> {
        let row = |region| &self.cells[self.cell((region, 0))..][..self.size];
        let mut allowed = self.get((a, b));
        for (via, (&first, &back)) in (0..).zip(row(a).iter().zip(row(b))) {
            if first != ANY.0 && back != ANY.0 {
                allowed &= compose(&WITH_BASE[first as usize], converse(back));
                if allowed == 0 {
                    return Err([a, b, via]);
                }
            }
        }
        self.narrow((a, b), allowed, a)
    }

    /// Checks triangles until all agree.
    pub(super) fn propagate(&mut self) -> Result<(), Triangle> {
        struct Propagation<'a>(&'a mut Closure);
        impl pulp::WithSimd for Propagation<'_> {
            type Output = Result<(), Triangle>;

            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, _: S) -> Self::Output {
                while let Some((a, b)) = self.0.queue.pop_front() {
                    let cell = self.0.cell((a, b));
                    self.0.queued[cell] = false;
                    self.0.checked += 1;
                    self.0.sweep(a, b)?;
                    self.0.sweep(b, a)?;
                }
                Ok(())
            }
        }
        vipars_base::dispatch!(path_consistency, pulp::Arch::new(), Propagation(self))
    }

    /// Narrows the relations of `a` to all others, by way of `via`.
    #[inline(always)]
    fn sweep(&mut self, a: u32, via: u32) -> Result<(), Triangle> {
        let first = &WITH_BASE[self.get((a, via)) as usize];
        let (own, other) = (self.cell((a, 0)), self.cell((via, 0)));
        let cells = self.cells[own..][..self.stride].iter().zip(&self.cells[other..][..self.stride]);
        // Nearly always nothing is narrowed, and this loop without branches finds that out in vector code.
        if cells.fold(0, |lost, (own, other)| lost | (own & !compose(first, *other))) == 0 {
            return Ok(());
        }
        for start in (0..self.stride).step_by(LANES) {
            let mut lost = [0; LANES];
            let cells = self.cells[own + start..][..LANES].iter().zip(&self.cells[other + start..][..LANES]);
            lost.iter_mut().zip(cells).for_each(|(lost, (own, other))| *lost = own & !compose(first, *other));
            if lost != [0; LANES] {
                for (b, lost) in (start as u32..).zip(lost).filter(|(_, lost)| *lost != 0) {
                    self.narrow((a, b), !lost, via)?;
                }
            }
        }
        Ok(())
    }
}
