//! Times in other units and calendars, and the clock of an archive.

use whorls_io::{Alignment, Attribute, Axis, Dimension, FieldReader, Periods};

use crate::{Gridded, HOURS, Outcome, assert_refused, coordinates, dimension};

fn time(units: &str, calendar: &str, times: &[f64]) -> Dimension {
    let mut time = dimension("time", units, times);
    time.attributes
        .insert("calendar".into(), Attribute::Text(calendar.into()));
    time
}

fn archive(units: &str, times: &[f64]) -> Gridded {
    Gridded::britain().along(Axis::Time, "time", units, times)
}

#[test]
fn times_convert_between_units_and_epochs() -> Outcome {
    let hours = dimension("time", HOURS, &[0.0, 36.0]);
    for (units, expected) in [
        ("days since 2019-02-28 00:00:00", [1.0, 2.5]),
        ("Minutes since 2019-03-01T01:00:00Z", [-60.0, 2100.0]),
        ("hours since 2019-3-1 0:0:0 -6:00", [-6.0, 30.0]),
        (
            "s since 1970-01-01 00:00:00.0 UTC",
            [1_551_398_400.0, 1_551_528_000.0],
        ),
        // NCEP's epoch is a Julian date. The numbers are those of cftime.
        ("hours since 1-1-1 00:00:0.0", [17_690_880.0, 17_690_916.0]),
    ] {
        assert_eq!(
            hours.times_in(&dimension("t", units, &[]))?,
            expected,
            "{units}"
        );
    }
    let durations = dimension("t", "min", &[90.0]);
    assert_eq!(durations.times_in(&dimension("t", "hours", &[]))?, [1.5]);
    assert_refused(durations.times_in(&hours), &["\"min\"", HOURS]);
    assert_refused(
        durations.times_in(&dimension("t", "m", &[])),
        &["\"min\"", "\"m\""],
    );
    Ok(())
}

#[test]
fn each_calendar_has_its_own_year() -> Outcome {
    for (calendar, days) in [
        ("standard", 365.0),
        ("julian", 366.0),
        ("noleap", 365.0),
        ("all_leap", 366.0),
        ("360_day", 360.0),
    ] {
        let later = time("days since 1901-01-01", calendar, &[0.0]);
        assert_eq!(
            later.times_in(&time("days since 1900-01-01", calendar, &[]))?,
            [days]
        );
    }
    let model = time("days since 2020-01-01", "noleap", &[]);
    let real = |day| time("days since 2020-01-01", "standard", &[day]);
    assert_eq!(real(60.0).times_in(&model)?, [59.0]);
    assert_refused(real(59.0).times_in(&model), &["2020-02-29", "noleap"]);
    let months = time("months since 2020-01-01", "standard", &[1.0, 1.5, 12.0]);
    assert_eq!(months.times_in(&real(0.0))?, [31.0, 45.5, 366.0]);
    Ok(())
}

#[test]
fn missing_frames_are_skipped_numbers() -> Outcome {
    for (times, frames) in [
        (&[6.0, 12.0, 18.0, 36.0, 42.0][..], &[0, 1, 2, 5, 6][..]),
        (&[0.0, 2.0, 4.0, 5.0, 7.0, 9.0], &[0, 2, 4, 5, 7, 9]),
        (&[0.0, 1.03, 2.01, 2.98, 5.02], &[0, 1, 2, 3, 5]),
        (&[2.0, 1.0, 0.0], &[2, 1, 0]),
    ] {
        let archive = archive(HOURS, times);
        assert_eq!(
            archive.reference()?.frames_of(&archive.0)?.as_deref(),
            Some(frames)
        );
    }
    assert_refused(
        archive(HOURS, &[0.0, 1.0, 1.0]).reference(),
        &["two frames", "2019-03-01 01:00"],
    );
    assert_refused(
        archive(HOURS, &[0.0, 1.0, 2.0, 3.4, 4.4]).reference(),
        &["03:24", "steps of"],
    );
    assert_refused(
        archive(HOURS, &[0.0, 1.0, 2.0, 1e8]).reference(),
        &["limit of 16777216 frames"],
    );
    Ok(())
}

#[test]
fn months_follow_the_calendar() -> Outcome {
    // November 2019 to March 2020, at the start, the middle and the end of each month.
    for days in [
        [-61.0, -31.0, 0.0, 31.0, 60.0],
        [-46.0, -15.5, 15.5, 45.5, 75.5],
        [-32.0, -1.0, 30.0, 59.0, 90.0],
    ] {
        let reference =
            archive("days since 2020-01-01", &[days[0], days[1], days[3]]).reference()?;
        assert_eq!(coordinates(&reference.describe(0..5), Axis::Time), days);
        let year = reference.periods().year.ok_or("no year")?;
        assert!((year - 12.0).abs() < 1e-12);
    }
    Ok(())
}

#[test]
fn later_times_are_the_numbers_that_their_source_would_write() -> Outcome {
    type Source = fn(f64) -> f64;
    let sources: [(&str, Source); 4] = [
        ("", |frame| frame * 0.3),
        ("days since 2000-01-01", |frame| frame / 24.0),
        ("s", |frame| f64::from((frame * 0.1) as f32)),
        ("hours since 1900-01-01", |frame| 837_420.0 + 6.0 * frame),
    ];
    for (units, source) in sources {
        let times: Vec<_> = (0..300).map(|frame| source(frame.into())).collect();
        let later = archive(units, &times[..100])
            .reference()?
            .describe(100..300);
        assert_eq!(coordinates(&later, Axis::Time), &times[100..], "{units}");
    }
    Ok(())
}

#[test]
fn periods_need_real_units() -> Outcome {
    let periods = archive(HOURS, &[0.0, 6.0]).reference()?.periods();
    assert_eq!(
        periods,
        Periods {
            day: Some(4.0),
            year: Some(4.0 * 365.2425)
        }
    );
    assert_eq!(
        archive("", &[0.0, 6.0]).reference()?.periods(),
        Periods::default()
    );
    Ok(())
}

/// A classic file with 64-bit integer times, of one point and `times.len()` frames, or of a scalar time.
fn integer_times(units: &str, times: &[i64], is_scalar: bool) -> Vec<u8> {
    let count = |n: usize| (n as u64).to_be_bytes().to_vec();
    let tag = |n: u32| n.to_be_bytes().to_vec();
    let text = |text: &str| {
        [
            count(text.len()),
            text.into(),
            vec![0; text.len().next_multiple_of(4) - text.len()],
        ]
        .concat()
    };
    let along_time = if is_scalar { vec![] } else { count(0) };
    let rank = usize::from(!is_scalar);
    let header = |start: usize| {
        let size = 8 * times.len();
        let dimensions = [
            tag(10),
            count(3),
            text("time"),
            count(times.len()),
            text("y"),
            count(1),
            text("x"),
            count(1),
        ];
        let attributes = [tag(12), count(1), text("units"), tag(2), text(units)].concat();
        let time = [
            text("time"),
            count(rank),
            along_time.clone(),
            attributes,
            tag(10),
            count(size),
            count(start),
        ];
        let none = [tag(0), count(0)].concat();
        let axes = [count(rank + 2), along_time.clone(), count(1), count(2)].concat();
        let field = [
            text("f"),
            axes,
            none.clone(),
            tag(6),
            count(size),
            count(start + size),
        ];
        [
            b"CDF\x05".to_vec(),
            count(0),
            dimensions.concat(),
            none,
            tag(11),
            count(2),
            time.concat(),
            field.concat(),
        ]
        .concat()
    };
    let values = times.iter().flat_map(|time| time.to_be_bytes());
    [
        header(header(0).len()),
        values.collect(),
        vec![0; 8 * times.len()],
    ]
    .concat()
}

#[test]
fn nanoseconds_and_scalar_times_are_kept() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("times.nc");
    let times = [0, 33_333_333, 66_666_666].map(|offset| 1_700_000_000_000_000_001 + offset);
    std::fs::write(
        &path,
        integer_times("nanoseconds since 1970-01-01", &times, false),
    )?;
    let expected = dimension(
        "time",
        "nanoseconds since 2023-11-14 22:13:20",
        &[1.0, 33_333_334.0, 66_666_667.0],
    );
    assert_eq!(
        FieldReader::open(&path)?.description().dimensions[&Axis::Time],
        expected
    );

    std::fs::write(&path, integer_times(HOURS, &[7], true))?;
    assert_eq!(
        FieldReader::open(&path)?.description().dimensions[&Axis::Time],
        dimension("time", HOURS, &[7.0])
    );
    Ok(())
}

#[test]
fn longitudes_are_resampled_across_the_date_line() {
    for (fine, coarse) in [
        ([178.5, 179.5, -179.5, -178.5], [179.0, -179.0]),
        ([358.5, 359.5, 0.5, 1.5], [359.0, 1.0]),
    ] {
        let along = |longitudes: &[f64]| Gridded::britain().along(Axis::X, "lon", "", longitudes).0;
        assert_eq!(
            along(&fine).resampled([3, 2], Alignment::Centre),
            along(&coarse)
        );
        assert_eq!(
            along(&coarse).resampled([3, 4], Alignment::Centre),
            along(&fine)
        );
    }
}
