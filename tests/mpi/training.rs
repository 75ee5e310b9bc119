//! Training on several ranks follows one process.

use crate::support::{Folder, eventually, signal};

const FILTER: &str = "train truth.npy --obs-grid 8x12 --widths 8";

/// The distance between the weights of two model files, over the size of the first's.
fn difference(folder: &Folder, names: [&str; 2]) -> f32 {
    let [mut first, mut second] = names.map(|name| folder.archive(name).tensors);
    // The mask of the sea is no weight.
    first.remove("terrain");
    second.remove("terrain");
    assert!(first.keys().eq(second.keys()));
    let pairs = first.values().flatten().zip(second.values().flatten());
    let (gap, size) = pairs.fold((0.0, 0.0), |(gap, size), (a, b)| {
        (gap + (a - b) * (a - b), size + a * a)
    });
    (gap / size).sqrt()
}

#[test]
fn two_shards_on_two_ranks_train_exactly_as_on_one() {
    let folder = Folder::with_data();
    // A sum of two terms has one order. Each turn of the pool comes round three times.
    for train in [
        &format!("{FILTER} --steps 30"),
        "train truth.npy --obs-grid 8x12 --preset edsr --small --widths 8 --blocks 1 --batch 8 --steps 8",
        "train truth.npy --operator qg --widths 8,8 --batch 8 --steps 8",
    ] {
        folder.run(1, &format!("{train} --out alone"));
        let messages = folder.run(2, &format!("{train} --out shared"));
        assert_eq!(difference(&folder, ["alone", "shared"]), 0.0, "{train}");
        assert_eq!(messages.matches("wrote").count(), 1, "{messages}");
        assert_eq!(messages.matches("100% ").count(), 1, "{messages}");
    }
    assert_eq!(folder.names(), ["alone", "obs.npy", "shared", "truth.npy"]);
}

#[test]
fn other_divisions_of_a_batch_agree_to_rounding() {
    let folder = Folder::with_data();
    let train = format!("{FILTER} --steps 30 --learning-rate 0.03 --batch 20");
    folder.run(1, &format!("{train} --out alone"));
    for ranks in [2, 3] {
        folder.run(ranks, &format!("{train} --out shared"));
        // Five shards are summed in another order, and 30 steps of Adam amplify the last bits.
        let gap = difference(&folder, ["alone", "shared"]);
        assert!(gap < 1e-5, "{gap} on {ranks}");
    }
    // The loss of a shard would show.
    folder.run(
        1,
        &format!("{FILTER} --steps 30 --learning-rate 0.03 --batch 16 --out fewer"),
    );
    assert!(difference(&folder, ["alone", "fewer"]) > 1e-4);
}

#[test]
fn ranks_end_together_on_a_budget_of_time() {
    let folder = Folder::with_data();
    // The third rank has no shard, and the second starts late.
    let train = format!("exec whorls {FILTER} --minutes 0.03 --checkpoint-seconds 0 --out model");
    let (success, messages) = folder
        .start(&[&train, &format!("sleep 1; {train}"), &train])
        .wait();
    assert!(success, "{messages}");
    whorls::Model::load(folder.path("model")).unwrap();
    assert_eq!(folder.names(), ["model", "obs.npy", "truth.npy"]);
}

#[test]
fn a_killed_rank_ends_the_job_and_any_number_continue_it() {
    let folder = Folder::with_data();
    let train = format!("{FILTER} --steps 600 --forecaster-share 0.1 --checkpoint-seconds 0");
    folder.run(1, &format!("{train} --out alone"));
    let plain = format!("exec whorls {train} --out model");
    let known = format!("echo $$ > victim; {plain}");
    let steps = || {
        let saved = folder.path("model.checkpoint").exists();
        let saved = saved.then(|| folder.archive("model.checkpoint"))?;
        let progress: whorls::nn::Progress =
            serde_json::from_str(&saved.metadata["progress"]).unwrap();
        saved
            .tensors
            .contains_key("pool.states")
            .then_some(progress.steps)
    };

    // A run saves itself after its first step, so each job leaves filters that it has advanced.
    let mut reached = 0;
    for scripts in [&[&*plain, &*known][..], &[&*known, &*plain, &*plain]] {
        let job = folder.start(scripts);
        reached = eventually(|| steps().filter(|&steps| steps > reached));
        signal("KILL", &String::from_utf8(folder.bytes("victim")).unwrap());
        let (success, messages) = job.wait();
        assert!(!success && !folder.path("model").exists(), "{messages}");
        reached = steps().filter(|&steps| steps >= reached).unwrap();
    }
    folder.run(1, &format!("{train} --out model"));
    assert_eq!(difference(&folder, ["alone", "model"]), 0.0);
}
