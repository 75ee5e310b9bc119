//! The nearest earlier neighbours of points in space and time.

/// A balanced k-d tree, stored in place: the middle of each range divides it.
///
/// Points count as earlier the nearer they are to the root, which orders them from coarse to fine.
pub(super) struct Tree {
    /// Each point's `[y, x, t]`, and its index among those that were given.
    pub points: Vec<([f32; 3], u32)>,
    /// For each, its depth and the axis along which it divides.
    nodes: Vec<(u8, u8)>,
}

/// The nearest points so far, with their squared distances, nearest first.
pub(super) struct Nearest<const K: usize> {
    pub found: [(f32, u32); K],
    pub count: usize,
}

impl Tree {
    pub fn new(places: impl Iterator<Item = [f32; 3]>) -> Self {
        let mut points: Vec<_> = places.zip(0..).collect();
        let mut nodes = vec![(0, 0); points.len()];
        divide(&mut points, &mut nodes, 0);
        Self { points, nodes }
    }

    /// The places in [`Self::points`] of the `K` nearest points that come before the one at `own`.
    pub fn earlier<const K: usize>(&self, own: usize) -> Nearest<K> {
        let mut nearest = Nearest {
            found: [(f32::INFINITY, 0); K],
            count: 0,
        };
        self.search(0, self.points.len(), own, &mut nearest);
        nearest
    }

    fn search<const K: usize>(
        &self,
        start: usize,
        end: usize,
        own: usize,
        nearest: &mut Nearest<K>,
    ) {
        let middle = (start + end) / 2;
        if start == end || (self.nodes[middle].0, middle) >= (self.nodes[own].0, own) {
            return;
        }
        let (place, other) = (self.points[own].0, self.points[middle].0);
        let axis = usize::from(self.nodes[middle].1);
        let beyond = place[axis] - other[axis];
        let mut sides = [(start, middle), (middle + 1, end)];
        sides.rotate_left(usize::from(beyond > 0.0));
        self.search(sides[0].0, sides[0].1, own, nearest);
        if beyond * beyond < nearest.found[K - 1].0 {
            nearest.offer(
                (0..3).map(|i| (place[i] - other[i]).powi(2)).sum(),
                middle as u32,
            );
            self.search(sides[1].0, sides[1].1, own, nearest);
        }
    }
}

impl<const K: usize> Nearest<K> {
    fn offer(&mut self, distance: f32, index: u32) {
        if distance >= self.found[K - 1].0 {
            return;
        }
        let mut place = self.count.min(K - 1);
        while place > 0 && self.found[place - 1].0 > distance {
            self.found[place] = self.found[place - 1];
            place -= 1;
        }
        self.found[place] = (distance, index);
        self.count = (self.count + 1).min(K);
    }
}

/// Divides `points` at the median of their longest side, and then each half.
fn divide(points: &mut [([f32; 3], u32)], nodes: &mut [(u8, u8)], depth: u8) {
    if points.is_empty() {
        return;
    }
    let extent = |axis: usize| {
        let along = || points.iter().map(|(place, _)| place[axis]);
        along().fold(f32::MIN, f32::max) - along().fold(f32::MAX, f32::min)
    };
    let extents = [0, 1, 2].map(extent);
    let axis = (0..3)
        .max_by(|&a, &b| extents[a].total_cmp(&extents[b]))
        .unwrap_or(0);
    let middle = points.len() / 2;
    let (before, _, after) =
        points.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]));
    nodes[middle] = (depth, axis as u8);
    divide(before, &mut nodes[..middle], depth + 1);
    divide(after, &mut nodes[middle + 1..], depth + 1);
}
