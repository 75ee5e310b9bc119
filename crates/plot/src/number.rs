//! Numbers as a figure prints them.

/// `value` to `digits` significant digits, without trailing zeros: `0.25`, `−40`, `2×10⁻⁶`.
pub(crate) fn compact(value: f64, digits: usize) -> String {
    let (mantissa, exponent) = split(value, digits);
    if (-4..5).contains(&exponent) {
        let text = fixed(
            mantissa * 10_f64.powi(exponent),
            (digits as i32 - 1 - exponent).max(0) as usize,
        );
        if text.contains('.') {
            text.trim_end_matches('0').trim_end_matches('.').into()
        } else {
            text
        }
    } else {
        format!(
            "{}×{}",
            mantissa.to_string().replace('-', "−"),
            power_of_ten(exponent)
        )
    }
}

/// `value` to three significant digits. Trailing zeros stay, so that labels keep their width.
pub(crate) fn three_digits(value: f64) -> String {
    if !value.is_finite() {
        return "undefined".into();
    }
    match split(value, 3) {
        (_, exponent @ -4..3) => fixed(value, (2 - exponent) as usize),
        (mantissa, exponent) => format!("{}×{}", fixed(mantissa, 2), power_of_ten(exponent)),
    }
}

/// `value` with `decimals` places and a true minus sign.
pub(crate) fn fixed(value: f64, decimals: usize) -> String {
    // Adding zero turns −0 into 0.
    format!("{:.decimals$}", value + 0.0).replace('-', "−")
}

/// `10ⁿ`, with a superscript.
pub(crate) fn power_of_ten(exponent: i32) -> String {
    const DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raise = |character: char| {
        character
            .to_digit(10)
            .map_or('⁻', |digit| DIGITS[digit as usize])
    };
    "10".chars()
        .chain(exponent.to_string().chars().map(raise))
        .collect()
}

/// The least number that is a power of ten times 1 or one of `mantissas`, and not below `value`.
pub(crate) fn round_up(value: f64, mantissas: &[f64]) -> f64 {
    let decade = 10_f64.powi(value.log10().floor() as i32);
    let mut candidates = [1.0]
        .iter()
        .chain(mantissas)
        .map(|mantissa| mantissa * decade);
    candidates
        .find(|&candidate| candidate >= value * (1.0 - 1e-6))
        .unwrap_or(10.0 * decade)
}

/// The mantissa, rounded to `digits` significant digits, and the exponent of a finite number.
fn split(value: f64, digits: usize) -> (f64, i32) {
    let text = format!("{value:.*e}", digits - 1);
    let parse =
        |(mantissa, exponent): (&str, &str)| mantissa.parse().ok().zip(exponent.parse().ok());
    text.split_once('e')
        .and_then(parse)
        .expect("a finite number prints with an exponent")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_in_print() {
        let values = [0.0, -0.0, 0.1 + 0.2, -40.0, 1200.0, -2.5e-6, 3e12];
        let expected = ["0", "0", "0.3", "−40", "1200", "−2.5×10⁻⁶", "3×10¹²"];
        assert_eq!(values.map(|value| compact(value, 3)), expected);
        assert_eq!(
            [0.03, 0.09999, 1234.0].map(three_digits),
            ["0.0300", "0.100", "1.23×10³"]
        );
        assert_eq!(
            [1.0, 1.1, 51.0].map(|value| round_up(value, &[2.0, 5.0])),
            [1.0, 2.0, 100.0]
        );
    }
}
