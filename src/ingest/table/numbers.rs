//! Numbers as spreadsheets write them. Which mark is the decimal one is settled for the whole table.

/// Splits `1 234,5 ms` into the number without its spaces, and the rest.
pub fn split(text: &str) -> (String, &str) {
    let in_number = |letter: char| {
        letter.is_ascii_digit() || letter.is_whitespace() || ".,'’+-".contains(letter)
    };
    let mut end = text.find(|letter| !in_number(letter)).unwrap_or(text.len());
    if let Some(exponent) = text[end..]
        .strip_prefix(['e', 'E'])
        .filter(|rest| rest.starts_with(in_number))
    {
        end = text.len() - exponent.trim_start_matches(in_number).len();
    }
    // A space or an apostrophe may only separate groups of three digits.
    let mut groups = text[..end]
        .trim()
        .split(|letter: char| letter.is_whitespace() || "'’".contains(letter));
    let mut digits = groups.next().unwrap_or_default().to_owned();
    for group in groups {
        if group.bytes().take_while(u8::is_ascii_digit).count() != 3 {
            return (String::new(), text);
        }
        digits.push_str(group);
    }
    (digits, text[end..].trim())
}

/// The decimal mark that a number shows beyond doubt. `1,234` and `1.234` show none.
pub fn mark_shown(number: &str) -> Option<char> {
    let at = number.rfind(['.', ','])?;
    let whole = &number[..at];
    let fraction = &number[at + 1..];
    let mark = char::from(number.as_bytes()[at]);
    if whole.contains(mark) {
        return Some(other(mark));
    }
    let digits = whole.trim_start_matches(['+', '-']);
    let could_group =
        fraction.len() == 3 && (1..=3).contains(&digits.len()) && !digits.starts_with('0');
    (!could_group).then_some(mark)
}

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// `mark` is the table's decimal mark, if it is known.
pub fn read(number: &str, mark: Option<char>) -> Result<f64, &'static str> {
    const NOT_A_NUMBER: &str = "is not a number";
    let is_marked = number.contains(['.', ',']);
    let mark = mark_shown(number).or(mark).or((!is_marked).then_some('.'));
    let mark = mark.ok_or("could have a decimal mark or a thousands separator; write it without the separator, or with more or fewer decimals")?;
    let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
    let mut groups = whole.split(other(mark)).skip(1);
    if groups.any(|group| group.len() != 3) {
        return Err(NOT_A_NUMBER);
    }
    let point = if number.contains(mark) { "." } else { "" };
    let value = format!("{}{point}{fraction}", whole.replace(other(mark), "")).parse::<f64>();
    value
        .ok()
        .filter(|value| value.is_finite())
        .ok_or(NOT_A_NUMBER)
}
