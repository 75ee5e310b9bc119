//! Cutting a periodic feature map into attention windows, and putting it back.

use ndarray::{Array2, indices};
use whorls_nn::Backend;
use whorls_nn::candle::backend::BackendStorage;
use whorls_nn::candle::{CpuStorage, CudaStorage, CustomOp2, Layout, Result, Shape, Tensor};

/// The side of a window, in tokens.
pub(super) const WINDOW: usize = 4;
/// The tokens of a window.
pub(super) const TOKENS: usize = WINDOW * WINDOW;
/// The offsets along one axis between two tokens of a window.
pub(super) const OFFSETS: usize = 2 * WINDOW - 1;

/// The windows of one block. They wrap across the edges, so none needs a mask.
pub(super) struct Windows {
    heads: usize,
    split: Permutation,
    /// `[offset, query · key]`: 1 where the key lies at that `(y, x)` offset from the query.
    pub offsets: Tensor,
}

impl Windows {
    /// The windows of a `[ny, nx]` map, the first of which starts at `(shift, shift)`.
    pub fn new(
        [ny, nx]: [usize; 2],
        heads: usize,
        shift: usize,
        backend: &Backend,
    ) -> Result<Self> {
        let places = indices((ny / WINDOW, nx / WINDOW, heads, WINDOW, WINDOW)).into_iter();
        let order = places.map(|(row, column, head, y, x)| {
            let (y, x) = (
                (row * WINDOW + y + shift) % ny,
                (column * WINDOW + x + shift) % nx,
            );
            ((y * nx + x) * heads + head) as u32
        });
        // A window that spans an axis is itself periodic, and its offsets run from −1 to 2.
        let offset = |query: usize, key: usize, n: usize| match n {
            WINDOW => (key + WINDOW + 1 - query) % WINDOW + WINDOW - 2,
            _ => key + WINDOW - 1 - query,
        };
        let mut offsets = Array2::zeros((OFFSETS * OFFSETS, TOKENS * TOKENS));
        for (pair, (qy, qx, ky, kx)) in indices((WINDOW, WINDOW, WINDOW, WINDOW))
            .into_iter()
            .enumerate()
        {
            offsets[(offset(qy, ky, ny) * OFFSETS + offset(qx, kx, nx), pair)] = 1.0;
        }
        Ok(Self {
            heads,
            split: Permutation::new(order.collect(), backend)?,
            offsets: backend.upload(offsets.view())?,
        })
    }

    /// `[batch, y, x, head · d]` to `[batch · window · head, token, d]`.
    pub fn split(&self, map: &Tensor) -> Result<Tensor> {
        let (batch, _, _, channels) = map.dims4()?;
        let width = channels / self.heads;
        self.split
            .apply(&map.reshape((batch, (), width))?)?
            .reshape(((), TOKENS, width))
    }

    /// The inverse of [`Self::split`], for a map of `shape`.
    pub fn join(&self, windows: &Tensor, shape: &Shape) -> Result<Tensor> {
        let rows = windows.reshape((shape.dim(0)?, (), windows.dim(2)?))?;
        self.split.inverted().apply(&rows)?.reshape(shape)
    }
}

/// A reordering of axis 1. Its gradient is the inverse reordering, which is far quicker on a GPU
/// than the general gradient of `index_select`.
#[derive(Clone)]
struct Permutation {
    order: Tensor,
    inverse: Tensor,
}

impl Permutation {
    fn new(order: Vec<u32>, backend: &Backend) -> Result<Self> {
        let mut inverse = vec![0; order.len()];
        for (to, &from) in (0_u32..).zip(&order) {
            inverse[from as usize] = to;
        }
        Ok(Self {
            order: Tensor::new(order, backend.device())?,
            inverse: Tensor::new(inverse, backend.device())?,
        })
    }

    fn inverted(&self) -> Self {
        Self {
            order: self.inverse.clone(),
            inverse: self.order.clone(),
        }
    }

    fn apply(&self, x: &Tensor) -> Result<Tensor> {
        x.contiguous()?.apply_op2(&self.order, self.clone())
    }
}

impl CustomOp2 for Permutation {
    fn name(&self) -> &'static str {
        "permutation"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        layout: &Layout,
        order: &CpuStorage,
        order_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        Ok((
            x.index_select(order, layout, order_layout, 1)?,
            layout.shape().clone(),
        ))
    }

    fn cuda_fwd(
        &self,
        x: &CudaStorage,
        layout: &Layout,
        order: &CudaStorage,
        order_layout: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        Ok((
            x.index_select(order, layout, order_layout, 1)?,
            layout.shape().clone(),
        ))
    }

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        grad: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        Ok((
            Some(grad.contiguous()?.index_select(&self.inverse, 1)?.detach()),
            None,
        ))
    }
}
