//! Dates as people write them. Whether the day or the month comes first is settled for the whole column.

use jiff::civil::Date;

const UNMISTAKABLE: [&str; 9] = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y",
    "%B %d %Y",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

fn parse(format: &str, text: &str) -> Option<Date> {
    // Two digits would be read as a year of the first century.
    Date::strptime(format, text)
        .ok()
        .filter(|date| (2000..2200).contains(&date.year()))
}

/// Without its time of day, and with spaces around a month's name.
fn day_part(text: &str) -> String {
    let before_time = text
        .split_once(':')
        .and_then(|(start, _)| start.rsplit_once([' ', 'T']));
    let day = before_time
        .map_or(text, |(day, _)| day)
        .trim_end_matches([' ', ',']);
    if day.contains(char::is_alphabetic) {
        day.replace([',', '-', '.', '/'], " ")
    } else {
        day.to_owned()
    }
}

/// The day read with the day first, and with the month first.
fn in_both_orders(day: &str) -> (Option<Date>, Option<Date>) {
    let day = day.replace('-', "/");
    (parse("%d/%m/%Y", &day), parse("%m/%d/%Y", &day))
}

/// The order that a date shows beyond doubt.
pub fn order_shown(text: &str) -> Option<Order> {
    match in_both_orders(&day_part(text)) {
        (Some(_), None) => Some(Order::DayFirst),
        (None, Some(_)) => Some(Order::MonthFirst),
        _ => None,
    }
}

/// `order` is the column's, if it is known.
pub fn read(text: &str, order: Option<Order>) -> Result<Date, &'static str> {
    let day = day_part(text);
    if let Some(date) = UNMISTAKABLE.iter().find_map(|format| parse(format, &day)) {
        return Ok(date);
    }
    match in_both_orders(&day) {
        (None, None) => Err("is not a date with a year of four digits; write it as YYYY-MM-DD"),
        (Some(date), None) | (None, Some(date)) => Ok(date),
        (Some(date), other) if order == Some(Order::DayFirst) || other == Some(date) => Ok(date),
        (_, Some(date)) if order == Some(Order::MonthFirst) => Ok(date),
        _ => Err("could have the day or the month first; write it as YYYY-MM-DD"),
    }
}
