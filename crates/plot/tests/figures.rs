//! Figures, read back from their files.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use ndarray::{Array, Array2, Array3, ShapeBuilder, array, s};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use whorls_io::Readings;
use whorls_plot::{Animation, Axis, Colour, Coordinate, FieldFigure, LinePlot, Map, Series};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn noise<S: ShapeBuilder>(shape: S, seed: u64) -> Array<f32, S::Dim> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Array::from_shape_simple_fn(shape, || rng.sample(StandardNormal))
}

#[track_caller]
fn assert_refused<T>(result: whorls_plot::Result<T>, cause: &str) {
    let message = result.err().expect(cause).to_string();
    assert!(
        message.contains(cause) && !message.contains('\n'),
        "`{message}` lacks `{cause}`"
    );
}

/// The ends of the fields' colour scale, and [`Colour::Green`].
const RED: [u8; 3] = [103, 0, 31];
const BLUE: [u8; 3] = [5, 48, 97];
const GREEN: [u8; 3] = [0, 158, 115];

/// A PNG as `[row, column, channel]`.
fn pixels(path: &Path) -> Outcome<Array3<u8>> {
    let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("an oversized image")?];
    let info = reader.next_frame(&mut bytes)?;
    Ok(Array3::from_shape_vec(
        (info.height as usize, info.width as usize, 3),
        bytes,
    )?)
}

/// The `(row, column)` of the pixels of one colour, to within rounding, in reading order.
fn find(image: ndarray::ArrayView3<u8>, rgb: [u8; 3]) -> Vec<(usize, usize)> {
    let matches = image.map_axis(ndarray::Axis(2), |pixel| {
        pixel.iter().zip(rgb).all(|(a, b)| a.abs_diff(b) <= 1)
    });
    matches
        .indexed_iter()
        .filter(|(_, hit)| **hit)
        .map(|(at, _)| at)
        .collect()
}

#[test]
fn fields_keep_their_aspect_with_y_upward() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("fields.png");
    let field = array![[9.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, -9.0]];
    FieldFigure::new("ω", "Truth", field.view())
        .field_limit(1.0)
        .save(&path)?;
    // The colour bar lies to the right of column 540.
    let image = pixels(&path)?;
    let [red, blue] = [RED, BLUE].map(|rgb| find(image.slice(s![.., ..540, ..]), rgb));
    assert_eq!((red.len(), blue.len()), (128 * 128, 128 * 128));
    assert_eq!((red[0].0 - blue[0].0, blue[0].1 - red[0].1), (128, 3 * 128));
    Ok(())
}

#[test]
fn a_map_has_north_up_with_its_land_and_its_stations_in_place() -> Outcome {
    const LAND: [u8; 3] = [153; 3];
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("map.png");
    // The first row is the northern one.
    let map = Map {
        y: Coordinate::latitude(&[51.0, 50.0])?,
        x: Coordinate::longitude(&[-1.0, 0.0])?,
        aspect: 1.0,
        row_areas: None,
    };
    let field = array![[9.0, 0.0], [0.0, f32::NAN]];
    let station = [Readings::Points {
        channel: 0,
        places: vec![[1.0, 0.0]],
        values: vec![-9.0],
        errors: None,
    }];
    FieldFigure::new("T", "", field.view())
        .observations("", &station)
        .map(&map)
        .field_limit(1.0)
        .save(&path)?;
    let image = pixels(&path)?;
    // The grey of land also occurs at the edges of letters, and red and blue in the colour bar.
    let (top, left) = find(image.view(), RED)
        .into_iter()
        .min_by_key(|&(row, column)| (column, row))
        .ok_or("no red")?;
    let first = image.slice(s![top..top + 512, left..left + 512, ..]);
    let [red, land] = [RED, LAND].map(|rgb| find(first, rgb));
    assert_eq!(
        (red.len(), land.len(), land[0]),
        (256 * 256, 256 * 256, (256, 256))
    );

    let rest = image.slice(s![top..top + 512, left + 512..left + 1080, ..]);
    let [dot, land] = [BLUE, LAND].map(|rgb| find(rest, rgb));
    let middle = dot[dot.len() / 2];
    assert!(middle.0.abs_diff(384) <= 1, "{middle:?}");
    assert!(
        (middle.1 + 128).abs_diff(land[0].1) <= 9,
        "{middle:?} {:?}",
        land[0]
    );
    Ok(())
}

#[test]
fn awkward_fields_and_labels_are_drawn() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("fields.png");
    let label = "<b>&amp; \"ω\"\n\0 渦 ".repeat(100);
    for (shape, size) in [
        ((1, 1), 0.0),
        ((1, 2048), 1e-40),
        ((900, 3), 1e37),
        ((17, 23), 1.0),
        ((2, 3), f32::NAN),
        ((2, 3), f32::INFINITY),
    ] {
        let (truth, estimate) = (noise(shape, 1) * size, noise(shape, 2) * size);
        let figure = FieldFigure::new(&label, "", truth.view()).estimate(&label, estimate.view());
        figure
            .spread(&label, truth.view())
            .caption(&label)
            .save(&path)?;
        // Text stays in its place, so the left margin stays white.
        assert!(
            pixels(&path)?
                .slice(s![.., ..16, ..])
                .iter()
                .all(|&channel| channel == 255)
        );
    }
    Ok(())
}

#[test]
fn bad_figures_are_refused_and_write_nothing() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("bad");
    let (truth, empty) = (noise((4, 6), 1), Array2::zeros((0, 3)));
    let figure = || FieldFigure::new("ω", "Truth", truth.view());
    assert_refused(
        figure().estimate("", truth.t()).save(&path),
        "[6, 4], but must have [4, 6]",
    );
    assert_refused(figure().field("", empty.view()).save(&path), "no points");
    assert_refused(Coordinate::new("", &[0.0, 2.0, 1.0]), "rise or fall");
    assert_refused(figure().field_limit(0.0).save(&path), "colour scale");
    assert_refused(figure().save(path.join("fields.png")), "does not exist");
    assert_refused(Animation::create(&path, &figure(), 0.0), "frame rate");
    let mut animation = Animation::create(&path, &figure(), 10.0)?;
    assert_refused(animation.push(&figure().field("", truth.view())), "panels");
    assert_refused(animation.finish(), "no frames");

    let series = || Series::new("", [(1.0, -1.0), (2.0, 0.0)]);
    let plot = |y: Axis, series| {
        LinePlot::new(Axis::linear(""), y)
            .series(series)
            .save(&path)
    };
    assert_refused(plot(Axis::log(""), series()), "no points");
    assert_refused(
        plot(Axis::linear("").range(f64::NAN, 1.0), series()),
        "from NaN to 1.0",
    );
    assert_refused(
        plot(Axis::linear("").range(1.0, -1.0), series()),
        "from 1.0 to -1.0",
    );
    assert_refused(
        plot(Axis::linear(""), series().band([(0.0, 1.0)])),
        "band of a series",
    );
    assert_eq!(fs::read_dir(&folder)?.count(), 0);
    Ok(())
}

#[test]
fn an_animation_holds_its_frames_on_one_scale() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("fields.gif");
    let fields = [1.0, 0.5, 1.0].map(|size| noise((8, 12), 1) * size);
    let figures = fields
        .each_ref()
        .map(|field| FieldFigure::new("ω", "Truth", field.view()));
    let mut animation = Animation::create(&path, &figures[0], 20.0)?;
    figures
        .iter()
        .try_for_each(|figure| animation.push(figure))?;
    assert!(!path.exists());
    animation.finish()?;

    let decoder = gif::DecodeOptions::new().read_info(File::open(&path)?)?;
    let frames = decoder.into_iter().collect::<Result<Vec<_>, _>>()?;
    assert_eq!((frames.len(), frames[0].delay), (3, 5));
    assert!(frames[0].buffer == frames[2].buffer && frames[0].buffer != frames[1].buffer);
    Ok(())
}

#[test]
fn a_power_law_is_straight_on_logarithmic_axes() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("plot.png");
    // The point at k = 0 has no place on the axes.
    let points = (0..=100).map(f64::from).map(|k| (k, k.powi(-3)));
    LinePlot::new(Axis::log("k"), Axis::log("E"))
        .series(Series::new("", points).colour(Colour::Green))
        .save(&path)?;
    let curve: Vec<_> = find(pixels(&path)?.view(), GREEN)
        .iter()
        .map(|&(y, x)| (y as f64, x as f64))
        .collect();
    let ((y0, x0), (y1, x1)) = (curve[0], curve[curve.len() - 1]);
    assert!(x1 - x0 > 1000.0 && y1 - y0 > 700.0);
    // The line is 4.5 pixels wide.
    assert!(
        curve
            .iter()
            .all(|(y, x)| (y - y0 - (x - x0) * (y1 - y0) / (x1 - x0)).abs() < 6.0)
    );
    Ok(())
}

#[test]
fn awkward_curves_are_drawn() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("plot.png");
    for axis in [
        Axis::linear("y"),
        Axis::log("y"),
        Axis::linear("y").range(0.0, 3.0),
    ] {
        for values in [
            &[2.0][..],
            &[2.0, 2.0 + 1e-13],
            &[2.0, f64::NAN, 1e-90, 1e99, f64::MAX, -1.0],
        ] {
            let points = values
                .iter()
                .enumerate()
                .map(|(i, &value)| (i as f64, value));
            let band = values.iter().map(|value| (value - 3.0, value + 3.0));
            let series = Series::new("", points)
                .band(band)
                .dashed()
                .colour(Colour::Green);
            LinePlot::new(Axis::linear("x"), axis.clone())
                .series(series)
                .marker(f64::NAN, "none")
                .save(&path)?;
            assert!(
                !find(pixels(&path)?.view(), GREEN).is_empty(),
                "{axis:?} {values:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn labelled_points_are_placed_on_logarithmic_axes() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("points.png");
    let plot = LinePlot::new(Axis::log("Cost"), Axis::log("Error"))
        .point((1.0, 100.0), "first", Colour::Blue)
        .point((10.0, 10.0), "second", Colour::Green)
        .point((100.0, 1.0), "long ".repeat(100), Colour::Vermilion)
        .point((0.0, f64::NAN), "nowhere", Colour::Green);
    plot.save(&path)?;
    let image = pixels(&path)?;
    let [first, second, third] =
        [[0, 114, 178], GREEN, [213, 94, 0]].map(|rgb| find(image.view(), rgb)[0]);
    // Each dot's first pixel is within two of where rounding would put it.
    assert!(
        (first.0 + third.0).abs_diff(2 * second.0) <= 4
            && (first.1 + third.1).abs_diff(2 * second.1) <= 8
    );
    assert!(first < second && first.1 < second.1);
    Ok(())
}

#[test]
fn a_histogram_and_a_profile_span_their_axes() -> Outcome {
    let folder = tempfile::tempdir()?;
    let draw = |name: &str, series: Series| -> Outcome<Array3<u8>> {
        let path = folder.path().join(name);
        LinePlot::new(Axis::linear(""), Axis::linear(""))
            .series(series)
            .save(&path)?;
        pixels(&path)
    };
    let steps = Series::new("", [(-0.5, 2.0), (0.5, 2.0), (0.5, 1.0), (1.5, 1.0)]);
    let steps = steps.band([(0.0, 2.0), (0.0, 2.0), (0.0, 1.0), (0.0, 1.0)]);
    assert_eq!(
        draw("a", Series::histogram("", &[2.0, 1.0]))?,
        draw("b", steps)?
    );
    let line = Series::new("", [(0.0, 3.0), (std::f64::consts::PI, 5.0)]);
    assert_eq!(
        draw("a", Series::profile("", array![3.0, 5.0].view()))?,
        draw("b", line)?
    );
    Ok(())
}
