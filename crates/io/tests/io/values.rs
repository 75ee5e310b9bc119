//! Values that a file's attributes, or single precision, would get wrong.

use whorls_io::{FieldReader, FieldWriter, Finding, FrameIndex};

use crate::{Outcome, assert_refused, fixture, open};

fn flawed(variable: &str) -> whorls_io::Result<FieldReader> {
    open(fixture("layouts/flawed.h5"), variable, "")
}

fn findings(reader: &FieldReader) -> Vec<Finding> {
    reader
        .notes()
        .into_iter()
        .map(|note| note.finding)
        .collect()
}

#[test]
fn land_is_missing_whether_or_not_it_is_declared() -> Outcome {
    for (variable, marker) in [
        ("huge", Some(-1e30)),
        ("modest", Some(-9999.0)),
        ("packed", Some(-16381.0)),
        ("flagged", None),
    ] {
        let reader = flawed(variable)?;
        assert_eq!(
            findings(&reader),
            marker.map(Finding::UndeclaredFill).as_slice()
        );
        let cause = marker.map_or("is NaN", |_| "marks a missing one");
        assert_refused(reader.read(FrameIndex::default()), cause);
        let count = reader.count_fill_values(FrameIndex::default())?;
        assert_eq!(count, marker.map_or(0, |_| 2));
        let reader = reader.with_gaps();
        let narrow = reader.read(FrameIndex::default())?.mapv(f64::from);
        for field in [narrow, reader.read_wide(FrameIndex::default())?] {
            for (count, value) in field.into_iter().enumerate() {
                assert!(
                    if count < 2 {
                        value.is_nan()
                    } else {
                        value == count as f64
                    },
                    "{variable}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn data_are_not_taken_for_gaps() -> Outcome {
    for (variable, first, finding) in [
        ("deep", -999.0, None),
        ("large", 1e33, None),
        ("unsigned", 40000.0, None),
        ("stale", 0.0, Some(Finding::StaleRange)),
    ] {
        let reader = flawed(variable)?;
        assert_eq!(reader.read(FrameIndex::default())?[[0, 0]], first);
        assert_eq!(findings(&reader), finding.as_slice());
    }
    Ok(())
}

#[test]
fn a_small_signal_on_a_large_offset_survives_a_copy() -> Outcome {
    assert_eq!(flawed("deep")?.suggested_offsets()?, [0.0]);
    let reader = flawed("offset")?;
    let offsets = reader.suggested_offsets()?;
    assert_eq!(offsets, [101_325.0]);
    assert_eq!(findings(&reader), [Finding::SmallSignal(101_325.0)]);
    let reader = reader.with_offsets(offsets.clone());
    assert_eq!(findings(&reader), []);

    let folder = tempfile::tempdir()?;
    let index = FrameIndex::default();
    for name in crate::OUTPUTS {
        let path = folder.path().join(name);
        let writer = FieldWriter::create_with_offsets(
            &path,
            reader.layout(),
            reader.description(),
            &offsets,
        )?;
        writer.write(index, reader.read(index)?.view())?;
        writer.finish()?;
        for (count, value) in FieldReader::open(&path)?
            .read_wide(index)?
            .into_iter()
            .enumerate()
        {
            // Single precision spaces numbers below 0.02 by 2e-9, and those near 101325 by 0.008.
            assert!(
                (value - 101_325.0 - 0.001 * count as f64).abs() < 2e-9,
                "{name}"
            );
        }
    }
    Ok(())
}
