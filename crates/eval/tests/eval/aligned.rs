//! Files that differ in order, origin, extent and units, and scores on a sphere.

use std::path::Path;

use approx::assert_relative_eq;
use ndarray::{Array3, Axis as Along, s};
use whorls_eval::{EvaluateOptions, Report, evaluate};
use whorls_io::{
    Attribute, Attributes, Axis, Description, Dimension, FieldReader, FieldWriter, Layout, Mask,
    Selection, Variable,
};

use crate::{Outcome, assert_refused, noise};

pub(crate) const HOURS: &str = "hours since 2020-01-01";

/// The fields `[time, y, x]` of some variables, with what a file says of them.
#[derive(Clone)]
pub(crate) struct Data {
    fields: Vec<Array3<f32>>,
    description: Description,
}

fn units(units: &str) -> Attributes {
    [("units".to_owned(), Attribute::Text(units.into()))].into()
}

impl Data {
    /// One field without coordinates.
    pub(crate) fn of(field: Array3<f32>) -> Self {
        let variables = Self::globe().description.variables;
        Self {
            fields: vec![field],
            description: Description {
                variables,
                ..Description::default()
            },
        }
    }

    /// Six hours of a temperature on the globe, in cells of 15° by 45°.
    fn globe() -> Self {
        let mut data = Self {
            fields: vec![noise((6, 12, 8), 1)],
            description: Description::default(),
        };
        data.description.variables = vec![Variable {
            name: "t".into(),
            attributes: units("degC"),
        }];
        data.along(Axis::Time, HOURS, 0.0, 1.0)
            .along(Axis::Y, "degrees_north", -82.5, 15.0)
            .along(Axis::X, "degrees_east", 0.0, 45.0)
    }

    /// With coordinates from `first` on, `step` apart.
    pub(crate) fn along(mut self, axis: Axis, unit: &str, first: f64, step: f64) -> Self {
        let (frames, ny, nx) = self.fields[0].dim();
        let count = match axis {
            Axis::Time => frames,
            Axis::Y => ny,
            _ => nx,
        };
        let coordinates = Some((0..count).map(|i| first + step * i as f64).collect());
        let dimension = Dimension {
            name: axis.name().into(),
            coordinates,
            labels: None,
            attributes: units(unit),
        };
        self.description.dimensions.insert(axis, dimension);
        self
    }

    pub(crate) fn with(mut self, change: impl Fn(&Array3<f32>) -> Array3<f32>) -> Self {
        self.fields = self.fields.iter().map(change).collect();
        self
    }

    /// With each value changed, given its `(time, y, x)`.
    pub(crate) fn map(self, change: impl Fn((usize, usize, usize), f32) -> f32) -> Self {
        self.with(|field| Array3::from_shape_fn(field.dim(), |at| change(at, field[at])))
    }

    fn in_units(mut self, unit: &str) -> Self {
        self.description.variables[0].attributes = units(unit);
        self
    }

    pub(crate) fn write(&self, path: &Path) -> Outcome<FieldReader> {
        let (frames, ny, nx) = self.fields[0].dim();
        let channels = Some(self.fields.len()).filter(|&count| count > 1);
        let layout = Layout {
            members: None,
            trajectories: None,
            frames,
            channels,
            ny,
            nx,
        };
        let writer = FieldWriter::create_described(path, layout, &self.description)?.with_gaps();
        for index in layout.indices() {
            writer.write(
                index,
                self.fields[index.channel].index_axis(Along(0), index.time),
            )?;
        }
        writer.finish()?;
        let variables = self
            .description
            .variables
            .iter()
            .map(|variable| variable.name.clone());
        let selection = Selection {
            variables: variables.collect(),
            ..Selection::default()
        };
        Ok(FieldReader::open_with(path, &selection)?.with_gaps())
    }
}

pub(crate) fn score_with(
    estimate: &Data,
    truth: &Data,
    options: EvaluateOptions,
) -> Outcome<whorls_eval::Result<Report>> {
    let folder = tempfile::tempdir()?;
    let estimate = estimate.write(&folder.path().join("estimate.nc"))?;
    Ok(evaluate(
        &estimate,
        &truth.write(&folder.path().join("truth.nc"))?,
        options,
    ))
}

pub(crate) fn score(estimate: &Data, truth: &Data) -> Outcome<Report> {
    Ok(score_with(estimate, truth, EvaluateOptions::default())??)
}

#[test]
fn one_field_in_another_order_has_no_error() -> Outcome {
    let globe = Data::globe;
    for estimate in [
        globe()
            .with(|field| field.slice(s![.., ..;-1, ..]).into_owned())
            .along(Axis::Y, "degrees_north", 82.5, -15.0),
        globe()
            .with(|field| field.select(Along(2), &[4, 5, 6, 7, 0, 1, 2, 3]))
            .along(Axis::X, "degrees_east", -180.0, 45.0),
        globe()
            .with(|field| field.slice(s![..;-1, .., ..]).into_owned())
            .along(Axis::Time, "minutes since 2020-01-01 05:00", 0.0, -60.0),
    ] {
        let report = score(&estimate, &globe())?;
        assert_eq!(report.scores.rmse_over_time, [0.0; 6]);
        assert_eq!(report.share_left_out, 0.0);
    }
    // Values near 273 are rounded to 3e-5.
    let kelvins = globe().with(|field| field + 273.15).in_units("K");
    assert!(score(&kelvins, &globe())?.scores.rmse_pooled < 3e-5);

    let mut both = globe();
    both.fields.push(noise((6, 12, 8), 2));
    both.description.variables.push(Variable {
        name: "q".into(),
        ..Variable::default()
    });
    let mut swapped = both.clone();
    swapped.fields.reverse();
    swapped.description.variables.reverse();
    assert_eq!(score(&swapped, &both)?.scores.rmse_pooled, 0.0);
    Ok(())
}

#[test]
fn only_the_times_and_places_that_both_have_are_scored() -> Outcome {
    let off = Data::globe().map(|(time, ..), value| value + time as f32);
    let odd = off
        .clone()
        .with(|field| field.select(Along(0), &[1, 3, 5, 0]))
        .along(Axis::Time, HOURS, 1.0, 2.0);
    let options = EvaluateOptions {
        first_frame: 1,
        ..Default::default()
    };
    let report = score_with(&odd, &Data::globe(), options)??;
    assert_eq!(
        (report.first_frame, &report.times_left_out[..]),
        (2, &[2, 4][..])
    );
    // Sums near 5 are rounded to 5e-7.
    assert_relative_eq!(
        &report.scores.rmse_over_time[..],
        &[3.0, 5.0][..],
        max_relative = 1e-6
    );

    let region = Data::globe()
        .with(|field| field.select(Along(2), &[7, 0]))
        .along(Axis::X, "degrees_east", -45.0, 45.0);
    let report = score(&region, &Data::globe())?;
    assert_eq!(
        (report.scores.rmse_pooled, report.gaps.share_not_estimated),
        (0.0, 0.75)
    );
    let report = score(&Data::globe(), &region)?;
    assert_eq!(
        (report.scores.rmse_pooled, report.share_left_out),
        (0.0, 0.0)
    );
    Ok(())
}

#[test]
fn what_cannot_be_aligned_is_refused_naming_both_sides() -> Outcome {
    let globe = Data::globe;
    let coarse = globe().with(|field| field.slice(s![.., .., ..;2]).into_owned());
    for (estimate, cause) in [
        (
            globe().in_units("m/s"),
            "\"m/s\", which cannot be converted to \"degC\"",
        ),
        (
            globe().along(Axis::X, "degrees_east", 22.5, 45.0),
            "from 22.5 to 337.5) does not lie on \"x\" (8 points from 0 to 315)",
        ),
        (
            coarse.along(Axis::X, "degrees_east", 0.0, 90.0),
            "(4 points from 0 to 270)",
        ),
        (
            globe().along(Axis::Time, HOURS, 24.0, 1.0),
            "2020-01-02 05:00:00) include none of the other file's (2020-01-01 00:00:00",
        ),
        (
            globe().along(Axis::Time, HOURS, 0.5, 1.0),
            "truth.nc\": its times",
        ),
    ] {
        assert_refused(
            score_with(&estimate, &globe(), EvaluateOptions::default())?,
            cause,
        );
    }
    Ok(())
}

#[test]
fn points_on_a_sphere_count_by_their_area() -> Outcome {
    let is_polar = |row: usize| f32::from(!(2..10).contains(&row));
    let truth = Data::globe().map(|(_, row, _), _| 2.0 * is_polar(row));
    let report = score(
        &truth
            .clone()
            .map(|(_, row, _), value| value + is_polar(row)),
        &truth,
    )?;
    // The share of the sphere that lies poleward of 60°.
    let caps = 1.0 - 60_f64.to_radians().sin();
    assert!(report.area_weighted && report.to_string().contains("weighted by area"));
    assert_relative_eq!(report.scores.rmse_pooled, caps.sqrt(), max_relative = 1e-12);
    assert_relative_eq!(
        report.truth_std.ok_or("none")?,
        2.0 * (caps * (1.0 - caps)).sqrt(),
        max_relative = 1e-12
    );
    let modes = report.diagnostics.rmse_by_mode.ok_or("no modes")?;
    assert_relative_eq!(
        modes.iter().map(|mode| mode * mode).sum::<f64>(),
        caps,
        max_relative = 1e-12
    );
    Ok(())
}

#[test]
fn masks_gaps_fill_values_and_zeros_leave_the_same_points_out() -> Outcome {
    let truth = Data::globe().map(|_, value| 20.0 + (4.0 * value).round() / 8.0);
    let estimate = truth.clone().with(|field| field + 1.0);
    let on_land = |data: &Data, land: f32| {
        data.clone()
            .map(|(_, row, _), value| if row < 3 { land } else { value })
    };
    let expected = score(&estimate, &on_land(&truth, f32::NAN))?;
    assert_eq!(expected.share_left_out, 0.25);

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("mask.nc");
    let sea =
        Data::globe().with(|_| Array3::from_shape_fn((1, 12, 8), |(_, row, _)| f32::from(row < 9)));
    sea.along(Axis::Time, HOURS, 99.0, 1.0)
        .along(Axis::Y, "degrees_north", 82.5, -15.0)
        .write(&path)?;
    let mask = Mask::open(&path, None, &truth.write(&folder.path().join("truth.nc"))?)?;
    let options = EvaluateOptions {
        mask: Some(&mask),
        ..Default::default()
    };

    let masked = score_with(&on_land(&estimate, 7.0), &truth, options)??;
    let missing = score(&on_land(&estimate, f32::NAN), &truth)?;
    let filled = score(&on_land(&estimate, -9999.0), &on_land(&truth, -1e30))?;
    let zeros = score(&on_land(&estimate, 0.0), &on_land(&truth, 0.0))?;
    for report in [&masked, &missing, &filled, &zeros] {
        assert_eq!(
            (&report.scores, report.truth_std),
            (&expected.scores, expected.truth_std)
        );
    }
    assert_eq!(
        [
            missing.gaps.share_not_estimated,
            filled.gaps.share_fill_values,
            zeros.gaps.share_always_zero
        ],
        [0.25; 3]
    );

    // Among values of either sign, zeros may be a wall, and −999 a value.
    let wide = on_land(&Data::globe().with(|field| field * 1e3), 0.0);
    let wide = wide.map(|at, value| if at == (0, 5, 5) { -999.0 } else { value });
    let report = score(&wide, &wide)?;
    assert_eq!(
        (report.share_left_out, report.gaps.share_always_zero),
        (0.0, 0.25)
    );
    Ok(())
}

#[test]
fn a_small_error_on_a_large_offset_is_kept() -> Outcome {
    let folder = tempfile::tempdir()?;
    let doubles = |name: &str, error: f64| -> Outcome<FieldReader> {
        let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 5, 6)}\n";
        let values = noise(60, 1)
            .into_iter()
            .map(|value| 101_325.0 + 0.01 * f64::from(value) + error);
        let mut bytes = [
            b"\x93NUMPY\x01\x00",
            &[header.len() as u8, 0][..],
            header.as_bytes(),
        ]
        .concat();
        bytes.extend(values.flat_map(f64::to_le_bytes));
        std::fs::write(folder.path().join(name), bytes)?;
        Ok(FieldReader::open(folder.path().join(name))?)
    };
    let report = evaluate(
        &doubles("a.npy", 0.002)?,
        &doubles("b.npy", 0.0)?,
        EvaluateOptions::default(),
    )?;
    // Departures near 0.03 are rounded to 2e-9.
    assert_relative_eq!(report.scores.rmse_pooled, 0.002, max_relative = 1e-6);
    Ok(())
}

#[test]
fn the_spreads_map_is_correlated_with_the_errors() -> Outcome {
    let folder = tempfile::tempdir()?;
    let truth = Data::globe().map(|_, _| 0.5);
    let estimate = truth
        .clone()
        .map(|(time, _, x), value| value + [1.0, -1.0][time % 2] * x as f32);
    type Spread = fn(f32) -> f32;
    let cases: [(Spread, _); 3] = [
        (|x| 1.0 + 2.0 * x, Some(1.0)),
        (|x| 9.0 - x, Some(-1.0)),
        (|_| 3.0, None),
    ];
    for (spread, expected) in cases {
        // A spread in kelvins is the same in degrees Celsius.
        let spread = Data::globe()
            .map(|(.., x), _| spread(x as f32))
            .in_units("K");
        let spread = spread.write(&folder.path().join("spread.nc"))?;
        let options = EvaluateOptions {
            spread: Some(&spread),
            ..Default::default()
        };
        let scores = score_with(&estimate, &truth, options)??
            .scores
            .spread
            .ok_or("no spread")?;
        assert_eq!(scores.spread_error_correlation.map(|r| r as f32), expected);
        assert!(scores.spread_rms < 10.0);
    }
    Ok(())
}
