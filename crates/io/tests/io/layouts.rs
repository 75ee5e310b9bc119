//! Axes that a file tells by other means than the usual names.

use whorls_io::{Axis, FieldReader, Selection};

use crate::read::assert_counts;
use crate::{Outcome, assert_refused, fixture, open};

fn layout(name: &str, variable: &str) -> whorls_io::Result<FieldReader> {
    open(fixture(&format!("layouts/{name}")), variable, "")
}

#[test]
fn the_layouts_of_other_codes_need_no_option() -> Outcome {
    // The lengths are those of [trajectory, time, channel, y, x], with 0 for an absent axis.
    for (name, variable, lengths, step) in [
        ("txy.npz", "", [0, 3, 0, 4, 5], Some(0.5)),
        ("yxt.npz", "", [0, 3, 0, 4, 5], Some(0.5)),
        ("tcyx.npz", "", [0, 3, 2, 4, 5], Some(0.5)),
        ("tx.npz", "", [0, 3, 0, 1, 5], Some(0.5)),
        ("mesh.npz", "", [0, 3, 0, 4, 4], None),
        ("labels.npz", "", [0, 3, 0, 4, 5], None),
        ("dedalus.h5", "tasks/u", [0, 3, 2, 4, 5], Some(0.5)),
        ("dedalus.h5", "tasks/b", [0, 3, 0, 8, 5], Some(0.5)),
        ("well.h5", "t0_fields/pressure", [2, 3, 0, 4, 4], Some(0.5)),
        ("well.h5", "t1_fields/velocity", [2, 3, 2, 4, 4], Some(0.5)),
        ("pdebench_2d.h5", "", [2, 3, 0, 4, 4], Some(0.5)),
        ("pdebench_1d.h5", "", [2, 6, 0, 1, 5], Some(1.0)),
        ("pdebench_runs.h5", "", [2, 3, 2, 5, 5], Some(0.5)),
        ("pdebench_runs.h5", "data", [2, 3, 2, 5, 5], Some(0.5)),
        ("fno.mat", "", [5, 3, 0, 4, 4], Some(0.5)),
        ("models.nc", "wrf", [0, 3, 2, 4, 5], Some(0.5)),
        ("models.nc", "roms", [0, 3, 2, 4, 5], None),
        ("models.nc", "pressure", [0, 3, 2, 4, 5], None),
        ("models.nc", "oceananigans", [0, 3, 0, 4, 5], None),
        ("models.nc", "section", [0, 3, 0, 8, 5], None),
        ("models.nc", "layers", [0, 3, 2, 1, 5], None),
        ("flawed.h5", "stale", [0, 1, 0, 4, 5], None),
    ] {
        let reader = layout(name, variable)?;
        let found = reader.layout();
        let [trajectories, channels] = [found.trajectories, found.channels].map(|n| n.unwrap_or(0));
        let found = [trajectories, found.frames, channels, found.ny, found.nx];
        assert_eq!(found, lengths, "{variable} of {name}");
        assert_counts(&reader)?;
        let found = reader.description().time_step()?.map(|step| step.length);
        assert_eq!(found, step, "{variable} of {name}");
    }
    Ok(())
}

#[test]
fn groups_of_runs_hold_one_variable() -> Outcome {
    assert_eq!(
        FieldReader::variables(fixture("layouts/pdebench_runs.h5"))?,
        ["data"]
    );
    assert_eq!(
        layout("pdebench_runs.h5", "0001/data")?.layout().shape(),
        [3, 2, 5, 5]
    );
    Ok(())
}

#[test]
fn an_order_that_the_coordinates_contradict_is_asked_for() -> Outcome {
    assert_refused(layout("contrary.npz", ""), "--axes");
    let reader = open(fixture("layouts/contrary.npz"), "", "y,time,x")?;
    assert_eq!(reader.layout().shape(), [3, 4, 5]);
    Ok(())
}

#[test]
fn scalar_times_in_other_units_make_one_series() -> Outcome {
    let days = ["layouts/day1.nc", "layouts/day0.nc"].map(fixture);
    let reader = FieldReader::open_series(&days, &Selection::default())?;
    let time = &reader.description().dimensions[&Axis::Time];
    assert_eq!(time.units(), Some("hours since 2000-01-01"));
    assert_eq!(time.coordinates, Some(vec![0.0, 24.0]));
    assert_counts(&reader)
}

#[test]
fn a_file_for_each_level_gives_channels_and_not_runs() -> Outcome {
    let levels = ["layouts/z500.nc", "layouts/z850.nc"].map(fixture);
    let reader = FieldReader::open_series(&levels, &Selection::default())?;
    assert_eq!(reader.layout().channels, Some(2));
    let names: Vec<_> = reader
        .description()
        .variables
        .iter()
        .map(|variable| &variable.name)
        .collect();
    assert_eq!(names, ["z_500", "z_850"]);
    assert_counts(&reader)
}
