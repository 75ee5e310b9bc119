//! Filtering a file of observations.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::Ix3;

use super::observations::Matched;
use super::span::Span;
use super::start::Start;
use super::together::{Slot, Write, write_together};
use super::{Finding, Findings, OwnParts, Sources, Verdict, check_distinct, in_parallel};
use crate::cascade::{OnMisfit, Snapshot};
use crate::core::States;
use crate::estimator::Beginning;
use crate::io::{FieldWriter, FrameIndex, Layout, check_writable};
use crate::{Backend, Device, Error, Estimate, Estimator, Method, Ranks, Result};

/// The files of a run, beside its observations.
#[derive(Debug, Clone, Copy)]
pub struct Destination<'a> {
    /// The estimates: the model's variables on its grid, over the span of the observations.
    /// If there are members and no
    /// `spread`, they take the place of the mean, on a new first axis.
    pub estimate: &'a Path,
    /// The expected error at each point, shaped like the mean.
    pub spread: Option<&'a Path>,
    /// A saved state, which the observations follow on from.
    pub resume: Option<&'a Path>,
    /// Where to save the state after the last frame. It may be the file that was resumed.
    pub state: Option<&'a Path>,
    /// Whether to write even if most frames got only the linear analysis, for a severe misfit.
    pub keeps_unfit: bool,
}

impl<'a> From<&'a Path> for Destination<'a> {
    fn from(estimate: &'a Path) -> Self {
        Self {
            estimate,
            spread: None,
            resume: None,
            state: None,
            keeps_unfit: false,
        }
    }
}

impl Destination<'_> {
    /// Refuses outputs that cannot be written, or that would replace an input or one another.
    fn check(&self, sources: &Sources) -> Result<()> {
        let fields = [self.estimate].into_iter().chain(self.spread);
        let outputs: Vec<_> = fields.clone().chain(self.state).collect();
        for (index, output) in outputs.iter().enumerate() {
            check_writable(output)?;
            let mut others = outputs[..index].iter().copied().chain(
                sources
                    .paths
                    .iter()
                    .chain(&sources.start)
                    .map(|path| &**path),
            );
            others.try_for_each(|other| check_distinct(other, output))?;
        }
        let mut resumed = fields.flat_map(|output| Some((self.resume?, output)));
        resumed.try_for_each(|(state, output)| check_distinct(state, output))
    }
}

/// Estimates each trajectory of the observations, and says where the model did not fit them.
///
/// The ranks of `backend` share the trajectories, or if there are more ranks, the members of each.
/// Only the first gets the findings of all.
pub fn assimilate<'a, V: Verdict>(
    estimator: &Estimator,
    backend: &Backend,
    sources: impl Into<Sources>,
    destination: impl Into<Destination<'a>>,
    tick: impl Fn() -> V + Sync,
) -> Result<Findings> {
    assimilate_counting(estimator, backend, sources, destination, |_| tick())
}

/// [`assimilate`], with a `tick` that hears how many frames there are in all.
pub fn assimilate_counting<'a, V: Verdict>(
    estimator: &Estimator,
    backend: &Backend,
    sources: impl Into<Sources>,
    destination: impl Into<Destination<'a>>,
    tick: impl Fn(usize) -> V + Sync,
) -> Result<Findings> {
    let (sources, destination) = (sources.into(), destination.into());
    destination.check(&sources)?;
    estimator.check(
        destination.spread.is_some(),
        destination.resume.or(destination.state).is_some(),
    )?;
    let resumed = destination.resume.map(Snapshot::load).transpose()?;
    let observations = Matched::open(estimator, &sources, resumed.is_some())?;
    let span = Span::new(
        estimator,
        &observations,
        resumed.as_deref(),
        destination.state.is_some(),
    )
    .map_err(|reason| sources.refuse(reason))?;
    let takes_any = matches!(estimator.method, Method::Model(_));
    if sources.own.any() && !takes_any {
        return Err(Error::Method(
            "only the filter of a model takes a forecaster or an operator of your own",
        ));
    } else if observations.observed.shape.is_none()
        && !takes_any
        && !estimator.method.takes_any_operator()
    {
        return Err(sources.refuse(
            "is no grid over the whole domain, which this method needs; a model and the ensemble filters take any",
        ));
    }

    let start = match (&sources.start, &estimator.method) {
        (None, _) => None,
        (Some(path), Method::Model(model)) if resumed.is_none() => {
            let first = observations.files.has_times().then_some(span.cycled.start);
            Some(Start::open(
                path,
                model,
                observations.trajectories(),
                first,
            )?)
        }
        _ => {
            return Err(Error::Method(
                "only a new filter of a model starts from known fields",
            ));
        }
    };

    let prior = estimator.prior(backend, observations.observed, span.time(span.cycled.start))?;

    let [ny, nx] = observations.domain.shape();
    let layout = Layout {
        members: estimator.members.filter(|_| destination.spread.is_none()),
        trajectories: observations.files.trajectories(),
        frames: span.estimated.clone().count(),
        channels: Some(observations.observed.channels).filter(|&channels| channels > 1),
        ny,
        nx,
    };
    let (members, total) = (layout.members, layout.trajectory_count() * layout.frames);
    let create = |path, content: &str| -> Result<_> {
        let records = sources
            .provenance
            .iter()
            .cloned()
            .chain([("whorls_content", content.into())]);
        let description = records.fold(
            observations.describe(span.estimated.clone()),
            |description, (key, value)| description.with_provenance(key, value),
        );
        Ok(FieldWriter::create_described(path, layout, &description)?.with_gaps())
    };
    let create_all = || {
        let estimate = create(destination.estimate, members.map_or("mean", |_| "members"));
        let spread = (destination.spread).map(|path| create(path, "standard deviation"));
        [estimate].into_iter().chain(spread).collect()
    };

    let ranks = backend.ranks();
    let (own, team) = ranks.teams(layout.trajectory_count());
    let most = if backend.kind() == Device::Cpu {
        own.len()
    } else {
        1
    };
    let (results, writers) = write_together(
        ranks,
        create_all,
        || tick(total),
        |write| {
            let job = Job {
                estimator,
                backend: &backend.clone().among(team),
                observations: &observations,
                own: &sources.own,
                span: &span,
                start: start.as_ref(),
                prior: prior.as_ref(),
                destination,
                resumed,
                write,
            };
            let next = AtomicUsize::new(own.start);
            in_parallel(most, |_, _| {
                let trajectories = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let run = |trajectory| Ok((trajectory, job.run(trajectory)?));
                trajectories
                    .take_while(|&trajectory| trajectory < own.end)
                    .map(run)
                    .collect::<Result<Vec<_>>>()
            })
        },
    )?;
    let mut results: Vec<_> = results.into_iter().flatten().collect();
    results.sort_by_key(|(trajectory, _)| *trajectory);
    let (mut findings, mut snapshots) = (Findings::default(), Vec::new());
    findings.frames = total as u64;
    findings.outside = observations.files.outside();
    findings.on_land = observations.on_land;
    findings.notes = observations.files.notes().to_vec();
    for (_, (found, states)) in results {
        findings.extend(found.ranked());
        snapshots.extend(states);
    }
    let found = [findings.ranked()];
    for bytes in from_others(ranks, &found, |found| Ok(serde_json::to_vec(found)?))? {
        findings.extend(serde_json::from_slice::<Vec<Finding>>(&bytes)?);
    }
    for bytes in from_others(ranks, &snapshots, |state| Ok(state.to_bytes()?))? {
        snapshots.extend(Snapshot::from_bytes(&bytes)?);
    }
    let is_mostly_unfit = 2 * findings.severe_frames() > findings.frames;
    if is_mostly_unfit && estimator.on_misfit == OnMisfit::Linear && !destination.keeps_unfit {
        return Err(Error::Unfit(findings.ranked()[0]));
    }
    writers.into_iter().try_for_each(FieldWriter::finish)?;
    // The state comes last, so that a run which fails can be repeated from the one before.
    if let Some(path) = destination.state.filter(|_| ranks.is_first()) {
        Snapshot::save(&snapshots, path)?;
    }
    Ok(findings)
}

/// On the first of `ranks`, the encoded `items` of all the others, in order.
fn from_others<T>(
    ranks: &Ranks,
    items: &[T],
    encode: impl Fn(&T) -> Result<Vec<u8>>,
) -> Result<Vec<Vec<u8>>> {
    let received = Mutex::new(BTreeMap::new());
    let mut sent = items.iter().filter(|_| !ranks.is_first()).enumerate();
    ranks.funnel(
        |sink| sent.try_for_each(|(index, item)| sink([ranks.rank(), index], &encode(item)?)),
        &|place, bytes| {
            let mut received = received.lock().expect("inserting does not panic");
            received.insert(place, bytes.to_vec());
            Ok::<_, Error>(())
        },
    )?;
    let received = received.into_inner().expect("inserting does not panic");
    Ok(received.into_values().collect())
}

struct Job<'a> {
    estimator: &'a Estimator,
    /// Its ranks are a team, which all have the same estimates. The first reports them.
    backend: &'a Backend,
    observations: &'a Matched,
    own: &'a OwnParts,
    span: &'a Span,
    start: Option<&'a Start<'a>>,
    prior: Option<&'a States>,
    destination: Destination<'a>,
    resumed: Option<Vec<Snapshot>>,
    write: Write<'a>,
}

impl Job<'_> {
    /// Filters one trajectory. Returns its state too, if that is to be saved.
    fn run(&self, trajectory: usize) -> Result<(Findings, Vec<Snapshot>)> {
        let (observations, reports) = (self.observations, self.backend.ranks().is_first());
        let resumed = self.resumed.as_ref().map(|all| &all[trajectory]);
        let beginning = Beginning {
            time: self.span.time(self.span.cycled.start),
            resumed,
            known: self.start.map(|start| start.read(trajectory)).transpose()?,
            prior: self.prior,
        };
        let mut filter = (self.estimator).start(
            self.backend,
            observations.observed,
            self.own,
            trajectory,
            beginning,
        )?;
        let (mut findings, mut written) = (Findings::default(), 0);
        let mut report = |mut estimate: Estimate<Ix3>| -> Result<()> {
            observations.domain.fill_land(&mut estimate.mean, f32::NAN);
            if reports {
                self.write(FrameIndex::new(trajectory, written), &estimate)?;
                findings.extend(estimate.misfit.map(|misfit| Finding {
                    misfit,
                    frames: 1,
                    span: [[trajectory as u64, written as u64]; 2],
                }));
            }
            written += 1;
            Ok(())
        };

        let (mut instruments, mut snapshots) = (observations.instruments(), Vec::new());
        let taken = resumed.map_or(0, |state| state.frames().wrapping_add(state.lag() as u64));
        for (index, frame) in (0..).zip(self.span.cycled.clone()) {
            let mut observed = Vec::new();
            if taken
                .wrapping_add(index)
                .is_multiple_of(self.estimator.every as u64)
            {
                observed = instruments.observations(observations.files.read(trajectory, frame)?)?;
            }
            let estimate = filter.push(self.span.time(frame), observed)?;
            estimate.into_iter().try_for_each(&mut report)?;
            if frame + 1 == observations.files.frames().end
                && reports
                && self.destination.state.is_some()
            {
                snapshots = filter.snapshots()?;
            }
        }
        while self.destination.state.is_none()
            && let Some(estimate) = filter.pop()?
        {
            report(estimate)?;
        }
        Ok((findings, snapshots))
    }

    fn write(&self, index: FrameIndex, estimate: &Estimate<Ix3>) -> Result<()> {
        let fields = match (self.estimator.members, self.destination.spread) {
            (Some(_), None) => &estimate.members[..],
            _ => std::slice::from_ref(&estimate.mean),
        };
        let unfit = estimate.misfit.is_some_and(|misfit| misfit.severe);
        let slot = |file, member| Slot {
            file,
            index: FrameIndex { member, ..index },
            unfit,
        };
        for (member, field) in fields.iter().enumerate() {
            (self.write)(slot(0, member), field.view())?;
        }
        if let Some(spread) = self.destination.spread.and_then(|_| estimate.spread()) {
            (self.write)(slot(1, 0), spread.view())?;
        }
        Ok(())
    }
}
