use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use whorls::io::{FieldReader, FieldWriter, Layout};
use whorls::ndarray::{Array4, s};
use whorls::pde::{Kraichnan, Run, simulate_array};
use whorls::{Device, Seed};

/// Two trajectories of the default flow that no shipped model was trained on.
pub static TRUTH: LazyLock<Array4<f32>> = LazyLock::new(|| {
    let run = Run {
        trajectories: 2,
        frames: 60,
        seed: Seed::new(7),
        device: Device::Cpu,
    };
    simulate_array(Kraichnan::default(), run).unwrap()
});

/// An empty folder to run the binary in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `truth.npy`, the first four frames of [`TRUTH`], and their observations `obs.npy`.
    pub fn with_data(trajectories: Option<usize>) -> Self {
        let folder = Self::new();
        let layout = Layout {
            members: None,
            trajectories,
            frames: 4,
            channels: None,
            ny: 256,
            nx: 256,
        };
        let writer = FieldWriter::create(folder.path("truth.npy"), layout).unwrap();
        for index in layout.indices() {
            writer
                .write(index, TRUTH.slice(s![index.trajectory, index.time, .., ..]))
                .unwrap();
        }
        writer.finish().unwrap();
        folder.run("observe truth.npy --grid 32 --out obs.npy");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn shape(&self, name: &str) -> Vec<usize> {
        FieldReader::open(self.path(name)).unwrap().layout().shape()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_whorls"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Asserts that a command fails with one line that contains `cause`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), message.lines().count()),
            (Some(1), 1),
            "{message}"
        );
        assert!(message.contains(cause), "{message}");
    }
}
