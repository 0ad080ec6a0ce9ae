//! A static hierarchy of bounding boxes, searched without allocation. It knows its items only by index.

use super::plane::Rect;

/// The most items in a leaf.
const LEAF: usize = 4;
/// Splitting at the median keeps any tree of `u32` indices shallower than this.
const DEPTH: usize = 34;

#[derive(Clone, Copy, Debug)]
struct Node {
    bounds: Rect,
    /// A leaf's first item, or the first of two adjacent children.
    first: u32,
    /// The number of a leaf's items; 0 for other nodes.
    count: u32,
}

#[derive(Debug)]
pub(super) struct Tree {
    nodes: Vec<Node>,
    items: Vec<u32>,
}

impl Tree {
    pub fn new(bounds: impl Iterator<Item = Rect>) -> Self {
        let mut items: Vec<(Rect, u32)> = bounds.zip(0..).collect();
        let mut nodes = vec![Node { bounds: Rect::NONE, first: 0, count: 0 }];
        if items.is_empty() {
            nodes.clear();
        } else {
            nodes[0] = split(&mut nodes, &mut items, 0);
        }
        Self { nodes, items: items.into_iter().map(|(_, index)| index).collect() }
    }

    fn leaf(&self, node: &Node) -> impl Iterator<Item = usize> {
        self.items[node.first as usize..][..node.count as usize].iter().map(|&index| index as usize)
    }

    /// Whether `test` holds of some item. It is asked of all that meet `area`, and of a few more.
    #[inline]
    pub fn any(&self, area: &Rect, mut test: impl FnMut(usize) -> bool) -> bool {
        let mut stack = [0u32; DEPTH];
        let mut height = usize::from(!self.nodes.is_empty());
        while height > 0 {
            height -= 1;
            let node = &self.nodes[stack[height] as usize];
            if node.count > 0 {
                if self.leaf(node).any(&mut test) {
                    return true;
                }
            } else {
                for child in [node.first, node.first + 1] {
                    stack[height] = child;
                    height += usize::from(self.nodes[child as usize].bounds.meets(area));
                }
            }
        }
        false
    }

    /// The item of least `cost` below `limit`. `floor` must give a lower bound on the cost of every item in a box.
    #[inline]
    pub fn least(
        &self,
        mut limit: f64,
        floor: impl Fn(&Rect) -> f64,
        cost: impl Fn(usize) -> f64,
    ) -> Option<(f64, usize)> {
        let mut best = None;
        let mut stack = [(f64::NEG_INFINITY, 0u32); DEPTH];
        let mut height = usize::from(!self.nodes.is_empty());
        while height > 0 {
            height -= 1;
            let (least, index) = stack[height];
            if least < limit {
                let node = &self.nodes[index as usize];
                if node.count > 0 {
                    for item in self.leaf(node) {
                        let cost = cost(item);
                        if cost < limit {
                            (limit, best) = (cost, Some((cost, item)));
                        }
                    }
                } else {
                    let [a, b] =
                        [node.first, node.first + 1].map(|i| (floor(&self.nodes[i as usize].bounds), i));
                    let a_on_top = usize::from(a.0 < b.0);
                    stack[height + a_on_top] = a;
                    stack[height + 1 - a_on_top] = b;
                    height += 2;
                }
            }
        }
        best
    }
}

/// The node over `items`, which start at `offset` in the whole list.
fn split(nodes: &mut Vec<Node>, items: &mut [(Rect, u32)], offset: usize) -> Node {
    let bounds = items.iter().fold(Rect::NONE, |all, item| all.join(item.0));
    if items.len() <= LEAF {
        return Node { bounds, first: offset as u32, count: items.len() as u32 };
    }
    let middle = |item: &(Rect, u32)| [item.0.lo[0] + item.0.hi[0], item.0.lo[1] + item.0.hi[1]];
    let spread = items.iter().fold(Rect::NONE, |all, item| all.join(Rect::at(middle(item))));
    let axis = usize::from(spread.hi[1] - spread.lo[1] > spread.hi[0] - spread.lo[0]);
    let half = items.len() / 2;
    items
        .select_nth_unstable_by(half, |a, b| middle(a)[axis].total_cmp(&middle(b)[axis]).then(a.1.cmp(&b.1)));
    let node = Node { bounds, first: nodes.len() as u32, count: 0 };
    nodes.extend([node; 2]);
    let (left, right) = items.split_at_mut(half);
    nodes[node.first as usize] = split(nodes, left, offset);
    nodes[node.first as usize + 1] = split(nodes, right, offset + half);
    node
}
