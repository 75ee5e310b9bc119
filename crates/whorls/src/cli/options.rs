//! Options that several subcommands share.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::files::Sources;
use crate::io::{self, Axes, FieldReader, Selection};
use crate::{Backend, Budget, Device, Ranks, Seed, nn};
use clap::ValueEnum;

/// A grid size as the user writes it: `32`, or `24x40` for `y` by `x`.
#[derive(Debug, Clone, Copy)]
pub struct GridSize {
    ny: Option<usize>,
    nx: usize,
}

impl GridSize {
    /// The `[y, x]` size of a coarse grid under fields of `[ny, nx]`.
    pub fn under(self, [ny, nx]: [usize; 2]) -> Result<[usize; 2], String> {
        match self.ny {
            Some(rows) => Ok([rows, self.nx]),
            None if ny == 1 => Ok([1, self.nx]),
            None if ny == nx => Ok([self.nx; 2]),
            None => Err(format!(
                "the fields are {ny}×{nx}, so give both sizes of the grid, as in {}x{}",
                ny.div_ceil(4),
                nx.div_ceil(4)
            )),
        }
    }

    /// The `[y, x]` size of a fine grid over observations of `[ny, nx]`.
    pub fn over(self, [ny, nx]: [usize; 2]) -> Result<[usize; 2], String> {
        self.under([ny, nx]).map_err(|_| {
            let finer = format!("{}x{}", 4 * ny, 4 * nx);
            format!("the observations are {ny}×{nx}, so give both sizes of the grid, as in {finer}")
        })
    }

    /// The `[y, x]` size, square unless both were given.
    pub fn shape(self) -> [usize; 2] {
        [self.ny.unwrap_or(self.nx), self.nx]
    }
}

impl FromStr for GridSize {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(['x', 'X', '×', ',']) {
            Some((ny, nx)) => Ok(Self {
                ny: Some(ny.parse()?),
                nx: nx.parse()?,
            }),
            None => Ok(Self {
                ny: None,
                nx: text.parse()?,
            }),
        }
    }
}

/// What to read from an input file.
#[derive(clap::Args)]
pub struct Input {
    /// The variable to read, if the file has several. Two or more become channels
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    var: Vec<String>,
    /// What each stored axis is, as in time,y,x: member, trajectory, time, channel, y or x
    #[arg(long)]
    axes: Option<Axes>,
}

impl Input {
    pub fn selection(&self) -> Selection {
        Selection {
            variables: self.var.clone(),
            axes: self.axes.clone(),
        }
    }

    pub fn open(&self, path: impl AsRef<Path>) -> io::Result<FieldReader> {
        FieldReader::open_with(path, &self.selection())
    }

    pub fn observations(&self, paths: &[PathBuf]) -> Sources {
        Sources {
            paths: paths.to_vec(),
            selection: self.selection(),
            ..Sources::default()
        }
    }

    /// Opens files of fields as one series, with gaps. Without --var it takes every variable.
    pub fn open_series(&self, paths: &[PathBuf]) -> io::Result<FieldReader> {
        FieldReader::open_whole(paths, &self.selection())
    }
}

/// The length and the seed of a training run.
#[derive(clap::Args)]
pub struct Effort {
    /// How long to train
    #[arg(long, default_value_t = 30.0)]
    minutes: f64,
    /// Train for this many steps instead, which makes the result reproducible
    #[arg(long, conflicts_with = "minutes")]
    steps: Option<u64>,
    /// The seed of the initial weights and the batches
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Effort {
    pub fn budget(&self) -> Budget {
        self.steps
            .map_or(Budget::Minutes(self.minutes), Budget::Steps)
    }

    pub fn seed(&self) -> Seed {
        Seed::new(self.seed)
    }
}

/// Where the networks run.
#[derive(clap::Args)]
pub struct Compute {
    /// Where to compute: cpu or cuda
    #[arg(long, default_value_t)]
    device: Device,
    /// The arithmetic of convolutions on a GPU
    #[arg(long, value_enum, default_value = "tf32")]
    precision: Precision,
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F32,
    Tf32,
    Bf16,
}

impl Compute {
    pub fn open(&self) -> nn::Result<Backend> {
        let precision = match self.precision {
            Precision::F32 => nn::Precision::F32,
            Precision::Tf32 => nn::Precision::Tf32,
            Precision::Bf16 => nn::Precision::Bf16,
        };
        Ok(Backend::new(self.device, precision)?.among(Ranks::world()))
    }
}
