//! Every method on the same truth: the comparison that `whorls compare` runs.
//!
//! All of its work is kept in one folder: the data, the trained models with their checkpoints, and
//! a result for each method. Whatever is there is not done again, so a stopped run resumes.

mod plan;
mod report;
mod row;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::plan::Benchmark;
use self::plan::{ENTRIES, Entry, Kind, Weights};
use self::row::{Row, Size};
use crate::assimilate::Report;
use crate::io::{FieldReader, IoError, read_fields, write_atomic};
use crate::pde::Run;
use crate::{Backend, Budget, Device, Error, Model, Recipe, Result, Seed, Sensing, files};

/// The seeds of the simulations. The shipped models were trained on the first.
const TRAINING_SEED: u64 = 100;
const TEST_SEED: u64 = 2027;

/// The settings of a comparison.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// The flow.
    pub benchmark: Benchmark,
    /// Where everything is kept.
    pub folder: PathBuf,
    /// The `[trajectories, frames]` to score on. The ablations take a quarter of the frames.
    pub test_size: [usize; 2],
    /// The trajectories to train on, of as many frames.
    pub training_trajectories: usize,
    /// The budget of each model that has to be trained.
    pub budget: Budget,
    /// The seed of their training. The data do not depend on it.
    pub seed: Seed,
    /// Whether the paper's networks have their published size, or are scaled down.
    pub full_size: bool,
    /// The default model: a shipped one, or a file.
    pub model: PathBuf,
    /// The keys of the rows to run, or none for all. A final `*` matches any ending.
    pub only: Vec<String>,
}

impl Comparison {
    /// Runs what is missing, and returns the tables of every result in the folder, as Markdown.
    ///
    /// It also writes `table.md`, `results.json` and figures there. `starting` hears the name of
    /// each method before it runs, and `training` every step of training.
    pub fn run(
        &self,
        backend: &Backend,
        mut starting: impl FnMut(&str),
        mut training: impl FnMut(Report) -> ControlFlow<()>,
    ) -> Result<String> {
        let chosen = self.chosen()?;
        self.claim_folder()?;
        self.claim_default_model()?;
        for entry in chosen {
            let missing = |weights| self.model_path(weights).is_some_and(|path| !path.exists());
            if self.row_path(entry).exists() && !entry.weights().is_some_and(missing) {
                continue;
            }
            starting(entry.label);
            let model = entry
                .weights()
                .map(|weights| self.weights(weights, backend, &mut training))
                .transpose()?;
            let size = model.as_ref().and_then(Size::of);
            let estimator = entry.estimator(self.benchmark.flow(), model)?;
            let data = self.test_data(entry.is_ablation())?;
            let backend = if matches!(entry.kind, Kind::Upsample) {
                &Backend::cpu()
            } else {
                backend
            };
            let row = Row::measure(
                &estimator,
                backend,
                &data,
                &self.row_path(entry).with_extension("npy"),
            )?;
            write_json(&self.row_path(entry), &Row { size, ..row })?;
        }

        let done = ENTRIES.iter().filter(|entry| self.row_path(entry).exists());
        let rows = done
            .map(|entry| Ok((entry, read_json(&self.row_path(entry))?)))
            .collect::<Result<Vec<(_, Row)>>>()?;
        let by_key: BTreeMap<_, _> = rows.iter().map(|(entry, row)| (entry.key, row)).collect();
        write_json(&self.folder.join("results.json"), &by_key)?;
        let tables = report::tables(self.benchmark, &rows);
        write_atomic(self.folder.join("table.md"), tables.as_bytes())?;
        report::figures(
            &rows,
            row::spectrum(&self.test_data(false)?[0])?,
            &self.folder,
        )?;
        Ok(tables)
    }

    fn chosen(&self) -> Result<Vec<&'static Entry>> {
        let matches = |pattern: &String, entry: &Entry| match pattern.strip_suffix('*') {
            Some(start) => entry.key.starts_with(start),
            None => entry.key == pattern,
        };
        if let Some(name) = self
            .only
            .iter()
            .find(|pattern| !ENTRIES.iter().any(|entry| matches(pattern, entry)))
        {
            let keys: Vec<_> = ENTRIES.iter().map(|entry| entry.key).collect();
            return Err(Error::NoSuchRow {
                name: name.clone(),
                rows: keys.join(", "),
            });
        }
        let wanted = |entry: &&Entry| {
            self.only.is_empty() || self.only.iter().any(|pattern| matches(pattern, entry))
        };
        Ok(ENTRIES.iter().filter(wanted).collect())
    }

    /// Makes the folder, and refuses one whose results are not comparable with these.
    fn claim_folder(&self) -> Result<()> {
        let setup = (
            self.benchmark,
            self.test_size,
            self.training_trajectories,
            self.full_size,
        );
        let path = self.folder.join("setup.json");
        let seed = self.folder.join("seed.json");
        if path.exists()
            && (read_json::<(Benchmark, [usize; 2], usize, bool)>(&path)? != setup
                || read_json(&seed).unwrap_or(Seed::new(0)) != self.seed)
        {
            return Err(Error::OtherComparison(self.folder.clone()));
        }
        for part in ["data", "models", "rows"].map(|part| self.folder.join(part)) {
            std::fs::create_dir_all(&part).map_err(|error| IoError::new(&part, error))?;
        }
        write_json(&seed, &self.seed)?;
        write_json(&path, &setup)
    }

    /// Drops the results of any other default model than the given one.
    fn claim_default_model(&self) -> Result<()> {
        let fingerprint = crate::load_model(&self.model)?.fingerprint()?;
        let path = self.folder.join("models/default.json");
        if read_json(&path).ok() != Some(fingerprint) {
            self.drop_results(Weights::Default)?;
        }
        write_json(&path, &fingerprint)
    }

    fn drop_results(&self, weights: Weights) -> Result<()> {
        let outdated = ENTRIES
            .iter()
            .filter(|entry| entry.weights() == Some(weights))
            .map(|entry| self.row_path(entry));
        for row in outdated.filter(|row| row.exists()) {
            std::fs::remove_file(&row).map_err(|error| IoError::new(&row, error))?;
        }
        Ok(())
    }

    fn row_path(&self, entry: &Entry) -> PathBuf {
        self.folder.join(format!("rows/{}.json", entry.key))
    }

    fn model_path(&self, weights: Weights) -> Option<PathBuf> {
        let (name, _) = weights.recipe(self.benchmark.observed(), self.budget)?;
        Some(self.folder.join(format!("models/{name}.safetensors")))
    }

    /// Loads `weights`, or trains them, which outdates every result that used earlier ones.
    fn weights(
        &self,
        weights: Weights,
        backend: &Backend,
        report: impl FnMut(Report) -> ControlFlow<()>,
    ) -> Result<Model> {
        let Some((path, (_, recipe))) = self
            .model_path(weights)
            .zip(weights.recipe(self.benchmark.observed(), self.budget))
        else {
            return crate::load_model(&self.model);
        };
        if path.exists() {
            return Ok(Model::load(path)?);
        }
        self.drop_results(weights)?;
        let size = [self.training_trajectories, self.test_size[1]];
        let frames = read_fields(self.simulated(
            "training",
            size,
            TRAINING_SEED,
            self.benchmark.choose([backend.kind(), Device::Cpu]),
        )?)?;
        let recipe = Recipe {
            seed: self.seed,
            ..recipe
        };
        let recipe = if self.full_size {
            recipe
        } else {
            recipe.scaled_down()
        };
        files::train(
            None,
            frames.view(),
            &recipe,
            backend,
            &path,
            Duration::from_secs(30),
            report,
        )
    }

    /// The truth and its observations, in full or as far as the ablations go.
    ///
    /// Devices round differently and the flow is chaotic, so the CPU always makes it.
    fn test_data(&self, short: bool) -> Result<[FieldReader; 2]> {
        let [trajectories, frames] = self.test_size;
        let (name, frames) = if short {
            ("short", frames.div_ceil(4))
        } else {
            ("test", frames)
        };
        let truth = FieldReader::open(self.simulated(
            name,
            [trajectories, frames],
            TEST_SEED,
            Device::Cpu,
        )?)?;
        let observations = self.folder.join(format!("data/{name}-observed.npy"));
        if !observations.exists() {
            let exact = (&Sensing::default(), Seed::new(0));
            files::observe(
                &truth,
                self.benchmark.observed(),
                exact,
                &observations,
                || (),
            )?;
        }
        Ok([truth, FieldReader::open(observations)?])
    }

    fn simulated(
        &self,
        name: &str,
        [trajectories, frames]: [usize; 2],
        seed: u64,
        device: Device,
    ) -> Result<PathBuf> {
        let path = self.folder.join(format!("data/{name}.npy"));
        if !path.exists() {
            files::simulate(
                self.benchmark.flow(),
                Run {
                    trajectories,
                    frames,
                    seed: Seed::new(seed),
                    device,
                },
                &path,
                || (),
            )?;
        }
        Ok(path)
    }
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(write_atomic(path, &serde_json::to_vec(value)?)?)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = |bytes: Vec<u8>| Ok(serde_json::from_slice(&bytes)?);
    Ok(std::fs::read(path)
        .and_then(parse)
        .map_err(|error| IoError::new(path, error))?)
}
