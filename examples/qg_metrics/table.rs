//! Markdown tables.

/// Starts a table under `title`.
pub fn header(title: &str, columns: &[&str]) {
    println!(
        "\n## {title}\n\n| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}

pub fn row(name: impl std::fmt::Display, cells: impl IntoIterator<Item = String>) {
    println!(
        "| {name} | {} |",
        cells.into_iter().collect::<Vec<_>>().join(" | ")
    );
}

pub fn number(value: f64) -> String {
    if value != 0.0 && value.abs() < 1e-3 {
        format!("{value:.1e}")
    } else {
        format!("{value:.3}")
    }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}
