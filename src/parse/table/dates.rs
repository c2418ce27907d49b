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

fn in_order(day: &str, order: Order) -> Option<Date> {
    parse(
        if order == Order::DayFirst {
            "%d/%m/%Y"
        } else {
            "%m/%d/%Y"
        },
        &day.replace('-', "/"),
    )
}

/// The order that a date shows beyond doubt.
pub fn order_shown(text: &str) -> Option<Order> {
    let day = day_part(text);
    match (
        in_order(&day, Order::DayFirst),
        in_order(&day, Order::MonthFirst),
    ) {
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
    match (
        in_order(&day, Order::DayFirst),
        in_order(&day, Order::MonthFirst),
        order,
    ) {
        (None, None, _) => Err("is not a date with a year of four digits; write it as YYYY-MM-DD"),
        (Some(date), None, _) | (None, Some(date), _) => Ok(date),
        (Some(date), _, Some(Order::DayFirst)) | (_, Some(date), Some(Order::MonthFirst)) => {
            Ok(date)
        }
        (Some(one), Some(other), None) if one == other => Ok(one),
        _ => Err("could have the day or the month first; write it as YYYY-MM-DD"),
    }
}
