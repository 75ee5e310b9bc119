//! Values that do not change at all: a stuck sensor, or a gap that is stored as a number.

use serde::{Deserialize, Serialize};

/// The surprise, in nats, beyond which nothing more is counted.
pub(crate) const MOST_SURPRISE: f64 = 60.0;
/// So many values that all repeat are a copy of the frame before.
const WHOLE_FRAME: usize = 16;

/// The latest value of each sensor of an instrument, and the surprise of its repeats so far.
///
/// Rounded values repeat by chance, with a probability `p` that the other sensors show. A repeat adds
/// `−ln p` to the sensor's surprise, and any change clears that.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Repeats(Vec<(Option<f32>, f32)>);

impl Repeats {
    /// Takes the next `values`, NaN where missing. Returns the largest surprise among them.
    pub fn advance(&mut self, values: impl ExactSizeIterator<Item = f32> + Clone) -> f64 {
        if values.len() != self.0.len() {
            self.0 = vec![(None, 0.0); values.len()];
        }
        // Of the values that can be compared: all, and those that have moved of late.
        let [mut all, mut moving] = [Tally::default(); 2];
        for (value, &(before, surprise)) in values.clone().zip(&self.0) {
            if let Some(before) = before.filter(|_| !value.is_nan()) {
                all.add(before == value);
                if surprise == 0.0 {
                    moving.add(before == value);
                }
            }
        }
        let chance = (moving.repeats as f32 + 0.05) / (moving.count as f32 + 1.0);
        let mut largest = 0.0_f32;
        for (value, (before, surprise)) in values.zip(&mut self.0) {
            if value.is_nan() {
                continue;
            }
            *surprise = match before.replace(value) == Some(value) {
                true => (*surprise - chance.ln()).min(MOST_SURPRISE as f32),
                false => 0.0,
            };
            largest = largest.max(*surprise);
        }
        match all.repeats == all.count && all.count >= WHOLE_FRAME {
            true => MOST_SURPRISE,
            false => largest.into(),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    count: usize,
    repeats: usize,
}

impl Tally {
    fn add(&mut self, repeats: bool) {
        self.count += 1;
        self.repeats += usize::from(repeats);
    }
}

#[cfg(test)]
mod tests {
    use whorls_spectral::{Draw, Seed};

    use super::*;

    /// The largest surprise of 40 random walks over so many frames, as `read` records them.
    fn largest(frames: usize, read: impl Fn(usize, f64) -> f32) -> f64 {
        let mut stream = Seed::new(3).stream(Draw::Test);
        let (mut walks, mut repeats) = (vec![0.0; 40], Repeats::default());
        let mut next = || {
            walks.iter_mut().for_each(|x| *x += stream.normal());
            repeats.advance(walks.iter().enumerate().map(|(i, &x)| read(i, x)))
        };
        (0..frames).map(|_| next()).fold(0.0, f64::max)
    }

    #[test]
    fn a_stuck_sensor_is_more_surprising_than_any_run_of_rounded_values() {
        let rounded = largest(5000, |_, x| x.round() as f32);
        let stuck = largest(8, |sensor, x| if sensor == 7 { 0.5 } else { x as f32 });
        // The longest chance run among 200,000 values has about ln 200,000 = 12 nats.
        assert!(rounded < 20.0 && stuck > 30.0, "{rounded}, {stuck}");
    }
}
