use ndarray::{Array4, s};
use whorls_nn::{Dataset, Split, Stretch, TrainError};
use whorls_spectral::{Draw, Seed};

fn stretch(trajectory: usize, times: std::ops::Range<usize>) -> Stretch {
    Stretch { trajectory, times }
}

#[test]
fn whole_trajectories_are_held_out_once_there_are_eight() -> Result<(), TrainError> {
    let few = Split::new(2, 20)?;
    assert_eq!(few.training, [stretch(0, 0..20), stretch(1, 0..15)]);
    assert_eq!(few.validation, [stretch(1, 15..20)]);
    let many = Split::new(17, 150)?;
    assert_eq!(many.training.len(), 15);
    assert_eq!(many.validation, [stretch(15, 0..100), stretch(16, 0..100)]);
    for [trajectories, frames] in [[0, 9], [7, 7], [9, 1]] {
        let refusal = Split::new(trajectories, frames);
        assert!(matches!(refusal, Err(TrainError::TooFewFrames { .. })));
    }
    Ok(())
}

#[test]
fn any_stretches_give_two_disjoint_parts() -> Result<(), TrainError> {
    let mut stream = Seed::new(0).stream(Draw::Test);
    for count in 1..200 {
        let length = |i| 8 * usize::from(i == 0) + (2.0 + stream.normal()).exp() as usize;
        let lengths: Vec<_> = (0..count).map(length).collect();
        let all = lengths
            .iter()
            .enumerate()
            .map(|(i, &n)| stretch(i, 3..3 + n));
        let Split {
            training,
            validation,
        } = Split::of_stretches(all.collect())?;
        let held = validation[0].times.len();
        assert!(held >= 2 && validation.iter().all(|run| run.times.len() == held));
        assert!(training.iter().all(|run| run.times.len() >= 2));
        assert!(Stretch::frames(&training).count() > Stretch::frames(&validation).count());
        for frame @ [trajectory, time] in Stretch::frames(&validation) {
            assert!((3..3 + lengths[trajectory]).contains(&time));
            assert!(Stretch::frames(&training).all(|other| other != frame));
        }
    }
    Ok(())
}

#[test]
fn every_pair_of_training_frames_is_drawn_equally_often() -> Result<(), TrainError> {
    let split = Split::of_stretches(vec![stretch(0, 0..2), stretch(0, 5..17)])?;
    let mut stream = Seed::new(1).stream(Draw::Test);
    let draws: Vec<_> = (0..9000).map(|_| split.draw(&mut stream)).collect();
    let pairs = split.pairs(100);
    assert_eq!(pairs.len(), 9);
    for pair in pairs {
        // Four standard deviations of a count that should be 1,000.
        assert!(
            draws
                .iter()
                .filter(|&&drawn| drawn == pair)
                .count()
                .abs_diff(1000)
                < 120
        );
    }
    Ok(())
}

#[test]
fn missing_frames_lie_in_no_stretch_and_other_bad_values_are_named() -> Result<(), TrainError> {
    let mut frames = Array4::zeros((1, 20, 2, 3));
    frames.slice_mut(s![0, 3..5, .., ..]).fill(f32::NAN);
    let split = Dataset::new(frames.view())?.without_gaps()?.split().clone();
    assert_eq!(split.training, [stretch(0, 0..3), stretch(0, 5..17)]);
    assert_eq!(split.validation, [stretch(0, 17..20)]);

    frames[[0, 7, 1, 1]] = f32::NAN;
    let refusal = Dataset::new(frames.view())?.without_gaps().err();
    assert!(matches!(
        refusal,
        Some(TrainError::NotFinite { time: 7, .. })
    ));
    frames[[0, 9, 0, 2]] = f32::INFINITY;
    let refusal = Dataset::new(frames.view()).err();
    assert!(matches!(
        refusal,
        Some(TrainError::NotFinite { time: 9, .. })
    ));
    Ok(())
}
