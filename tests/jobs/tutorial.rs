//! The commands of the tutorial, as they stand on its page.

use std::fs;

use serde_json::Value;

use crate::support::Folder;

#[test]
fn the_tutorial_leads_to_a_calibrated_estimate_that_beats_upsampling() {
    let page = fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/tutorial.md"
    ))
    .unwrap();
    let (folder, mut reports) = (Folder::new(), Vec::new());
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("toml", text) => {
                fs::write(folder.path(&text.lines().next().unwrap()[2..]), text).unwrap()
            }
            (_, commands) => {
                let commands = commands.replace("--minutes 10", "--steps 900 --widths 16,16");
                let outputs = commands
                    .lines()
                    .map(|line| folder.run(line.strip_prefix("whorls ").unwrap()));
                reports.extend(
                    outputs.filter_map(|output| serde_json::from_str::<Value>(&output).ok()),
                );
            }
        }
    }
    let [upsampled, filtered] = &reports[..] else {
        panic!("{} reports", reports.len());
    };
    let [error, baseline] =
        [filtered, upsampled].map(|report| report["rmse_mean"].as_f64().unwrap());
    assert!(error < 0.6 * baseline, "{error} against {baseline}");
    let ratio = filtered["spread_skill"].as_f64().unwrap();
    assert!((0.85..1.15).contains(&ratio), "{ratio}");
}
