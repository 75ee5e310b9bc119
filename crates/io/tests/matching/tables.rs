//! Tables of points, as people save them.

use std::path::Path;

use rand::{Rng, SeedableRng};
use whorls_io::{Axis, Georeference, MatchError, ObservationFiles, Readings, Selection};

use crate::{Gridded, Outcome, assert_refused, open};

const CLEAN: &str = "time,latitude,longitude,t2m,wind
2019-03-13 00:00:00,51.5,-1.25,280.5,3
2019-03-13 00:00:00,50,1,281,
2019-03-13 14:00:00,52,0,279.25,1500.5
";

fn read(
    text: impl AsRef<[u8]>,
    reference: &Georeference,
) -> Outcome<Result<ObservationFiles, MatchError>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("table.csv");
    std::fs::write(&path, text)?;
    Ok(open(&[path], reference))
}

/// Every reading with its frame.
fn all(files: &ObservationFiles) -> Outcome<Vec<(i64, Readings)>> {
    let mut all = Vec::new();
    for frame in files.frames() {
        all.extend(
            files
                .read(0, frame)?
                .into_iter()
                .map(|readings| (frame, readings)),
        );
    }
    Ok(all)
}

fn in_britain(text: impl AsRef<[u8]>) -> Outcome<Vec<(i64, Readings)>> {
    all(&read(text, &Gridded::britain().reference()?)??)
}

fn points(channel: usize, places: &[[f64; 2]], values: &[f32]) -> Readings {
    Readings::Points {
        channel,
        places: places.into(),
        values: values.into(),
        errors: None,
    }
}

fn clean() -> [(i64, Readings); 4] {
    [
        (288, points(0, &[[0.5, 0.75], [2.0, 3.0]], &[280.5, 281.0])),
        (288, points(1, &[[0.5, 0.75]], &[3.0])),
        (302, points(0, &[[0.0, 2.0]], &[279.25])),
        (302, points(1, &[[0.0, 2.0]], &[1500.5])),
    ]
}

#[test]
fn every_way_of_saving_gives_the_clean_result() -> Outcome {
    let with_commas = CLEAN.replace(',', ";").replace('.', ",");
    let mut lines: Vec<_> = CLEAN.lines().collect();
    lines[1..].reverse();
    for text in [
        CLEAN.to_owned(),
        lines.join("\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace("13 ", "13T").replace("281,", "281,NaN").replace(',', "   "),
        with_commas.replace("1500,5", "1.500,5"),
        format!("\u{feff}sep=;\n{with_commas}"),
        format!("Stations by latitude, longitude\n\n# of March\n{}", CLEAN.replace('\n', "\n,,,,\n\n")),
        CLEAN.replacen("3\n", "3\ntime,latitude,longitude,t2m,wind\n", 1),
        CLEAN.replace("time,latitude,longitude,t2m", "\"Date/Time\",LAT,Lon (°E),T2M [K]"),
        CLEAN.replacen('\n', "\nUTC,degrees_north,degrees_east,K,m/s\n", 1),
        CLEAN.replace("1500.5", "\"1,500.5\"").replace("281,", "281,NA"),
        CLEAN.replace("281,", "281,-9999"),
        CLEAN.replace("281,", "281"),
        CLEAN.replace("-1.25", "358.75"),
        CLEAN.replace("-1.25", "1.25°W"),
        CLEAN.replace("-1.25", "−1.25"),
        CLEAN.replace("t2m", "t2m (°C)").replace("280.5", "7.35").replace("281", "7.85").replace("279.25", "6.1"),
        CLEAN.replace("time,", "date,time,").replace("13 ", "13,"),
        CLEAN.replace("time,", "year,month,day,hour,").replace("2019-03-13 ", "2019,3,13,").replace(":00:00", ""),
        "station,variable,value,units,lon,lat,time\na,T2m,7.35,degC,-1.25,51.5,2019-03-13\na,wind,300,cm/s,-1.25,51.5,2019-03-13\n\
         b,t2m,281,K,1,50,2019-03-13\nb,rain,2,mm,1,50,2019-03-13\nc,t2m,279.25,K,0,52,2019-03-13T14\nc,wind,1500.5,,0,52,2019-03-13T14"
            .to_owned(),
    ] {
        assert_eq!(in_britain(&text).map_err(|error| format!("{error}: {text}"))?, clean(), "{text}");
    }
    let units = "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16());
    assert_eq!(
        in_britain(units.flat_map(u16::to_le_bytes).collect::<Vec<_>>())?,
        clean()
    );
    Ok(())
}

#[test]
fn dates_may_be_spelled_in_other_ways() -> Outcome {
    for [midnight, afternoon] in [
        ["2019-03-13", "2019-03-13T14:00:00.000Z"],
        ["2019-03-12T19:00-05:00", "2019-03-13 15:00:00+0100"],
        ["2019-03-12 24:00", "2019/3/13 14:00 UTC"],
        ["13/03/2019", "13/03/19 14:00"],
        ["3/13/2019 12:00 AM", "3/13/2019 2:00:00 PM"],
        ["13.03.2019 00:00", "13-03-2019 14:00"],
        ["13 Mar 2019", "\"March 13, 2019 14:00\""],
        ["13-Mar-19", "\"Wed, 13 Mar 2019 14:00:00 GMT\""],
        ["20190313", "2019031314"],
        ["20190313T000000", "201903131400"],
        // Each counts toward the nearer frame.
        ["2019-03-13 00:30", "2019-03-13 13:31"],
    ] {
        let text = CLEAN
            .replace("2019-03-13 00:00:00", midnight)
            .replace("2019-03-13 14:00:00", afternoon);
        assert_eq!(
            in_britain(&text).map_err(|error| format!("{error}: {text}"))?,
            clean(),
            "{text}"
        );
    }
    Ok(())
}

#[test]
fn a_bad_table_is_refused_with_its_cause() -> Outcome {
    let reference = Gridded::britain().reference()?;
    for (text, words) in [
        (
            CLEAN.replace("2019-03-13", "03/04/2019"),
            &["table.csv", "line 2", "03/04/2019", "day or the month"][..],
        ),
        (
            CLEAN.replace("03-13 14", "02-30 14"),
            &["line 4", "2019-02-30", "not a date"],
        ),
        (
            CLEAN.replace("2019-03-13 14:00:00", ""),
            &["line 4", "\"time\"", "fill it in"],
        ),
        (
            CLEAN.replace("2019-03-13 ", "").replace(":00:00", ""),
            &["plain numbers", "hours since"],
        ),
        (
            CLEAN.replace("2019-03-13 14", "9019-03-13 14"),
            &["9019", "limit"],
        ),
        (
            CLEAN.replace("281", "warm\u{1b}[2J"),
            &["line 3", "warm", "\"t2m\""],
        ),
        (CLEAN.replace("281", "inf"), &["line 3", "finite"]),
        (CLEAN.replace("280.5", "280,5"), &["line 2", "6 cells"]),
        (CLEAN.replace("280.5", "\"280.5"), &["line 2", "4 cells"]),
        (
            "lat;lon;t2m\n51;0;1,234".into(),
            &["1,234", "decimal comma or thousands"],
        ),
        (
            CLEAN.replace("latitude", "north"),
            &["no column for \"latitude\"", "\"north\""],
        ),
        (CLEAN.replace("wind", "t2m"), &["two columns", "t2m"]),
        (
            CLEAN.replace("t2m,wind", "a,b"),
            &["\"a\", \"b\"", "\"t2m\", \"wind\""],
        ),
        (CLEAN.replace("t2m", "t2m (hPa)"), &["hPa", "\"K\""]),
        (
            CLEAN.replace("latitude,longitude", "longitude,latitude"),
            &["[-1.25, 51.5]", "52 to 50"],
        ),
        ("lat,lon,t2m,error\n51,0,280,-1".into(), &["negative"]),
        ("lat,lon,t2m\n".into(), &["no observations"]),
        (String::new(), &["no observations"]),
    ] {
        assert_refused(read(&text, &reference)?, words);
    }
    Ok(())
}

#[test]
fn errors_are_converted_and_points_outside_are_counted() -> Outcome {
    let text = "lat,lon,wind (cm/s),wind_std,t2m,sigma\n52.5,1.5,200,50,280,0.25\n52.6,0,1,1,1,1\n51,1.6,1,1,,\n";
    let files = read(text, &Gridded::britain().reference()?)??;
    assert_eq!(files.outside(), 3);
    let expected =
        [(0, 280.0, 0.25), (1, 2.0, 0.5)].map(|(channel, value, error)| Readings::Points {
            channel,
            places: vec![[-0.5, 3.5]],
            values: vec![value],
            errors: Some(vec![error]),
        });
    assert_eq!(files.read(0, 0)?, expected);
    Ok(())
}

#[test]
fn points_cross_the_date_line() -> Outcome {
    let pacific = Gridded::britain().of(&[("sst", "")]).along(
        Axis::X,
        "lon",
        "",
        &[178.0, 179.0, -180.0, -179.0],
    );
    let files = read(
        "id,lat,lon,temperature\n1,52,180.5,1\n2,52,-181,2\n3,52,0,3\n",
        &pacific.reference()?,
    )??;
    assert_eq!(
        all(&files)?,
        [(0, points(0, &[[0.0, 1.0], [0.0, 2.5]], &[2.0, 1.0]))]
    );
    assert_eq!(files.outside(), 1);
    Ok(())
}

#[test]
fn without_coordinates_places_are_indices_and_times_are_frames() -> Outcome {
    let bare = Georeference::from_parts([4, 6], 1, vec![], [None, None], None);
    let files = read("t,x,y,w\n7,5,0.25,1\n10,0,3,2\n", &bare)??;
    assert_eq!(
        all(&files)?,
        [
            (0, points(0, &[[0.25, 5.0]], &[1.0])),
            (3, points(0, &[[3.0, 0.0]], &[2.0]))
        ]
    );
    assert_refused(
        read("lat,lon,w\n1,1,1\n", &bare)?,
        &["\"lat\"", "without coordinates"],
    );
    Ok(())
}

#[test]
fn a_table_of_places_observes_every_variable() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("stations.csv");
    std::fs::write(&path, "name,lat,lon,elevation\nOxford,51.75,-1.25,63\n")?;
    let files = ObservationFiles::open_places(
        &[path],
        &Selection::default(),
        &Gridded::britain().reference()?,
        [false; 2],
    )?;
    assert_eq!(
        all(&files)?,
        [0, 1].map(|channel| (0, points(channel, &[[0.25, 0.75]], &[0.0])))
    );
    Ok(())
}

#[test]
fn netcdf_tables_give_the_clean_result() -> Outcome {
    for name in ["points.nc", "stations.nc"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../../fixtures/tables")
            .join(name);
        assert_eq!(
            all(&open(&[path], &Gridded::britain().reference()?)?)?,
            clean(),
            "{name}"
        );
    }
    Ok(())
}

#[test]
fn too_many_values_in_a_frame_are_refused() -> Outcome {
    let text = "lat,lon,t2m,wind\n".to_owned() + &"51,0,1,1\n".repeat((1 << 21) + 1);
    assert_refused(
        read(text, &Gridded::britain().reference()?)?,
        &["4194304 values in one frame"],
    );
    Ok(())
}

#[test]
fn damaged_tables_never_panic() -> Outcome {
    let reference = Gridded::britain().reference()?;
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut opened = 0;
    for _ in 0..2000 {
        let mut text = CLEAN.as_bytes().to_vec();
        for _ in 0..rng.random_range(1..4) {
            let signs = b",;.\"\n\t -+:/e09([\xff\0";
            let at = rng.random_range(0..text.len());
            text[at] = signs[rng.random_range(0..signs.len())];
        }
        match read(text, &reference)? {
            Ok(files) => opened += usize::from(!files.read(0, files.frames().start)?.is_empty()),
            Err(error) => assert!(!error.to_string().contains(char::is_control)),
        }
    }
    assert!(opened > 0);
    Ok(())
}

#[test]
fn damaged_netcdf_tables_never_panic() -> Outcome {
    let (reference, folder) = (Gridded::britain().reference()?, tempfile::tempdir()?);
    let path = folder.path().join("damaged.nc");
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(2);
    for name in ["points.nc", "stations.nc"] {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/tables");
        let clean = std::fs::read(fixtures.join(name))?;
        let mut refused = 0;
        for _ in 0..300 {
            let mut bytes = clean.clone();
            bytes[rng.random_range(0..clean.len())] = rng.random();
            std::fs::write(&path, bytes)?;
            match open(std::slice::from_ref(&path), &reference) {
                Ok(files) => drop(files.read(0, files.frames().start)?),
                Err(error) => {
                    assert!(!error.to_string().contains(char::is_control));
                    refused += 1;
                }
            }
        }
        assert!((1..300).contains(&refused), "{name}: {refused} refused");
    }
    Ok(())
}
