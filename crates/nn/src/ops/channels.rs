//! Loops over the pixels of a feature map, with constants for each channel.

use rayon::prelude::*;

use super::product::{LANES, add};
use super::simd::{GRAIN, together, vectorised};

/// The values in one run of the inner loop: whole pixels, whole vectors, and at least eight vectors.
fn run_length(channels: usize) -> usize {
    let pixels = LANES >> channels.trailing_zeros().min(LANES.ilog2());
    (8 * LANES).next_multiple_of(pixels * channels)
}

/// Overwrites `out` with `function` of the `inputs`, all `[pixel, channel]`, and of the channel's
/// `constants`. Mark the closure `#[inline(always)]`.
pub(super) fn channel_map<const N: usize, const K: usize>(
    inputs: [&[f32]; N],
    constants: [&[f32]; K],
    out: &mut [f32],
    function: impl Fn([f32; N], [f32; K]) -> f32 + Sync,
) {
    let run = run_length(constants[0].len());
    let repeated = constants.map(|values| values.repeat(run / values.len()));
    let (constants, share) = (
        repeated.each_ref().map(Vec::as_slice),
        GRAIN.next_multiple_of(run),
    );
    out.par_chunks_mut(share)
        .enumerate()
        .for_each(|(index, out)| {
            vectorised(
                #[inline(always)]
                || {
                    for (out, start) in out.chunks_mut(run).zip((index * share..).step_by(run)) {
                        let values = together(inputs, start, out.len()).zip(together(
                            constants,
                            0,
                            out.len(),
                        ));
                        for (out, (inputs, constants)) in out.iter_mut().zip(values) {
                            *out = function(inputs, constants);
                        }
                    }
                },
            );
        });
}

/// For each channel, the sums over the pixels of the `M` terms that `function` makes of the
/// `inputs` and `constants`. Their grouping does not depend on the thread count.
/// Mark the closure `#[inline(always)]`.
pub(super) fn channel_sums<const N: usize, const K: usize, const M: usize>(
    inputs: [&[f32]; N],
    constants: [&[f32]; K],
    channels: usize,
    function: impl Fn([f32; N], [f32; K]) -> [f32; M] + Sync,
) -> [Vec<f32>; M] {
    let (size, run) = (inputs[0].len(), run_length(channels));
    let repeated = constants.map(|values| values.repeat(run / channels));
    let (constants, share) = (
        repeated.each_ref().map(Vec::as_slice),
        GRAIN.next_multiple_of(run),
    );
    let shares = (0..size.div_ceil(share)).into_par_iter().map(|index| {
        let mut sums = vec![[0.0; M]; run];
        vectorised(
            #[inline(always)]
            || {
                for start in (index * share..size.min((index + 1) * share)).step_by(run) {
                    let length = run.min(size - start);
                    let values =
                        together(inputs, start, length).zip(together(constants, 0, length));
                    for (sums, (inputs, constants)) in sums.iter_mut().zip(values) {
                        add(sums, &function(inputs, constants));
                    }
                }
            },
        );
        sums
    });
    let mut totals = vec![[0.0; M]; channels];
    for sums in shares.collect::<Vec<_>>() {
        for pixel in sums.chunks(channels) {
            add(totals.as_flattened_mut(), pixel.as_flattened());
        }
    }
    std::array::from_fn(|term| totals.iter().map(|sums| sums[term]).collect())
}
