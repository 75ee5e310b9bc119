//! The cheapest of the experiments, from its settings to its table and figures.

use whorls_papers::experiments::Result;
use whorls_papers::experiments::gaussian_dps::{Settings, run};

#[test]
fn the_matrix_weight_errs_no_more_than_exact_draws_do() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let out = folder.path().join("figures");
    let settings = Settings { members: 500, out };
    let table = run(&settings)?;
    let covariance_error = |name: &str| -> f64 {
        let row = table.rows.iter().find(|row| row[0] == name).unwrap();
        row[2].parse().unwrap()
    };
    // The first is one draw of an error whose root mean square is the second.
    assert!(covariance_error("Matrix weight") < 2.0 * covariance_error("Exact draws (RMS)"));
    assert!(
        table
            .to_string()
            .contains("| Method | Mean | Covariance |\n|---|---|---|\n")
    );
    assert!(settings.out.join("spread.png").exists());
    assert!(
        run(&Settings {
            members: 1,
            ..settings
        })
        .is_err()
    );
    Ok(())
}
