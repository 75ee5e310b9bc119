//! The misfits of a whole run.

use std::fmt;
use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use crate::assimilate::Misfit;

/// The frames of a run that had one kind of misfit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The misfit of the last of them.
    pub misfit: Misfit,
    /// How many there were.
    pub frames: u64,
    /// The trajectory and the time of the first and of the last.
    pub span: [[u64; 2]; 2],
}

/// What the filters of a run found of their observations, and of how well their model fits.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Findings {
    misfits: Vec<Finding>,
    /// The frames that were estimated, over all trajectories.
    pub frames: u64,
    /// The observed values that were left out because they lie outside the domain.
    pub outside: u64,
    /// Those that were left out because they lie on land.
    pub on_land: u64,
    /// What was aligned, converted or put right in the observations.
    pub notes: Vec<crate::io::Note>,
}

impl Findings {
    /// Each kind of misfit: the severe ones first, and of those the most frequent.
    pub fn ranked(&self) -> Vec<Finding> {
        let mut ranked = self.misfits.clone();
        ranked.sort_by_key(|found| (!found.misfit.severe, u64::MAX - found.frames, found.span));
        ranked
    }

    /// The number of frames with a severe misfit.
    pub fn severe_frames(&self) -> u64 {
        let severe = self.misfits.iter().filter(|found| found.misfit.severe);
        severe.map(|found| found.frames).sum()
    }

    pub(super) fn extend(&mut self, others: impl IntoIterator<Item = Finding>) {
        others.into_iter().for_each(|finding| self.add(finding));
    }

    fn add(&mut self, new: Finding) {
        let kind = |found: &Finding| (found.misfit.severe, discriminant(&found.misfit.cause));
        let Some(old) = self.misfits.iter_mut().find(|old| kind(old) == kind(&new)) else {
            return self.misfits.push(new);
        };
        old.frames += new.frames;
        old.span[0] = old.span[0].min(new.span[0]);
        if new.span[1] > old.span[1] {
            (old.span[1], old.misfit) = (new.span[1], new.misfit);
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (frames, [trajectory, time]) = (self.frames, self.span[0]);
        let verdict = match self.misfit.severe {
            true => "the observations do not fit the model",
            false => "the filter is less accurate than it could be",
        };
        let (cause, plural) = (self.misfit.cause, if frames == 1 { "" } else { "s" });
        write!(
            f,
            "{verdict} in {frames} frame{plural}, from frame {time} of trajectory {trajectory} on: {cause}"
        )
    }
}
