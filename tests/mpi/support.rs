use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use whorls::io::Archive;

/// Far longer than any of these jobs takes. One that lasts longer has hung.
const PATIENCE: Duration = Duration::from_secs(120);
const NOBODY: u32 = 65534;

/// Ranks spin while they wait for each other, so jobs that run side by side all crawl.
static TURN: Mutex<()> = Mutex::new(());

/// A folder to run jobs in, with a copy of the binary.
pub struct Folder {
    root: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Folder {
    pub fn new() -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let root = tempfile::tempdir().unwrap();
        let files = root.path().join("files");
        fs::create_dir(&files).unwrap();
        fs::copy(env!("CARGO_BIN_EXE_whorls"), root.path().join("whorls")).unwrap();
        for folder in [root.path(), &files] {
            fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
        }
        Self { root, _turn }
    }

    /// With `truth.npy`, three short trajectories of 32×48 points, and `obs.npy` of 8×12.
    pub fn with_data() -> Self {
        let folder = Self::new();
        let flow = "kraichnan --grid 32x48 --viscosity 0.01 --trajectories 3 --frames 12";
        folder.run(1, &format!("simulate {flow} --out truth.npy"));
        folder.run(1, "observe truth.npy --grid 8x12 --out obs.npy");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("files").join(name)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn archive(&self, name: &str) -> Archive {
        Archive::load(self.path(name)).unwrap()
    }

    /// The files that are there, hidden ones too.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("")).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// Starts one rank for each shell command of `scripts`, in which `whorls` is the binary. A single
    /// one runs without `mpirun`.
    pub fn start(&self, scripts: &[&str]) -> Running {
        let mut words = Vec::new();
        for (rank, &script) in scripts.iter().enumerate() {
            match (rank, scripts.len()) {
                (_, 1) => {}
                (0, _) => words.extend(["mpirun", "--oversubscribe", "-n", "1"]),
                _ => words.extend([":", "-n", "1"]),
            }
            words.extend(["sh", "-c", script]);
        }
        let (root, log) = (self.root.path(), self.root.path().join("log"));
        let path = format!("{}:{}", root.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(self.path(""))
            .env("PATH", path)
            .envs([("HOME", root), ("TMPDIR", root)])
            .envs([
                ("OMPI_MCA_pml", "ob1"),
                ("OMPI_MCA_btl", "self,vader"),
                ("OMPI_MCA_oob_tcp_if_include", "127.0.0.0/8"),
                ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ])
            .stdin(Stdio::null())
            .stderr(fs::File::create(&log).unwrap());
        // Open MPI does not run as root.
        if root.metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        let child = command.spawn().expect("these tests need Open MPI");
        Running { child, log }
    }

    /// The messages of `whorls arguments` on this many `ranks`, which must succeed.
    #[track_caller]
    pub fn run(&self, ranks: usize, arguments: &str) -> String {
        let script = format!("exec whorls {arguments}");
        let (success, messages) = self.start(&vec![&*script; ranks]).wait();
        assert!(success, "{arguments} on {ranks}: {messages}");
        messages
    }

    /// Asserts that the ranks with these `arguments` fail with one error, which contains `cause`.
    #[track_caller]
    pub fn refuses(&self, arguments: [&str; 2], cause: &str) {
        let scripts = arguments.map(|arguments| format!("exec whorls {arguments}"));
        let (success, messages) = self.start(&[&scripts[0], &scripts[1]]).wait();
        let errors: Vec<_> = messages
            .lines()
            .filter(|l| l.starts_with("error"))
            .collect();
        assert!(!success && errors.len() == 1, "{messages}");
        assert!(errors[0].contains(cause), "{messages}");
    }
}

pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    /// Whether the job succeeded, and its messages.
    pub fn wait(mut self) -> (bool, String) {
        let status = eventually(|| self.child.try_wait().unwrap());
        (status.success(), fs::read_to_string(&self.log).unwrap())
    }
}

impl Drop for Running {
    /// `mpirun` passes this signal on to its ranks.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            signal("TERM", &self.child.id().to_string());
        }
    }
}

pub fn signal(name: &str, process: &str) {
    let script = format!("kill -s {name} {process}");
    Command::new("sh").args(["-c", &script]).status().unwrap();
}

/// What `look` finds, once it does.
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "the job hangs");
        std::thread::sleep(Duration::from_millis(5));
    }
}
