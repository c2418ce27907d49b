//! A device's sensors, from `dumpsys`, sysfs and `vcgencmd`.

use std::collections::BTreeMap;

use crate::record::Health;

/// Sensors that are absent or asleep read 0, -273 or the like.
const PLAUSIBLE_C: std::ops::Range<f64> = 0.5..150.0;

/// Begins our own line for [`Health::other_programs_load`].
pub const LOAD_LABEL: &str = "bench.other_programs_load=";

/// Reads whichever of these the text holds, in any order: `dumpsys thermalservice`,
/// `dumpsys battery`, `dumpsys power`, sysfs files as `path:value`, and `vcgencmd get_throttled`.
pub fn read(text: &str) -> Health {
    let mut health = Health::default();
    read_thermal_service(text, &mut health);
    read_battery_service(text, &mut health);
    // The other states are Asleep and Dozing. A screen saver keeps the screen on.
    let wakefulness = value_after(text, "mWakefulness=");
    health.awake = wakefulness.map(|state| matches!(state, "Awake" | "Dreaming"));
    health.other_programs_load = value_after(text, LOAD_LABEL).and_then(|it| it.parse().ok());
    for (path, folder) in sysfs_folders(text) {
        read_sysfs_folder(path, &folder, &mut health);
    }
    if let Some(flags) =
        value_after(text, "throttled=0x").and_then(|hex| u32::from_str_radix(hex, 16).ok())
    {
        // The low four bits are the present state: under-voltage, capped, throttled, at the soft limit.
        note_cap(&mut health, flags & 0xf != 0);
        health.firmware_throttled = Some(flags & 0xf != 0);
    }
    health
}

/// Resident memory in MiB, from `/proc/<pid>/status`.
pub fn resident_mb(text: &str) -> Option<f64> {
    let kib = value_after(text, "VmRSS:")?.strip_suffix("kB")?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}

/// The rest of the first line that starts with `key`; whole keys, since some hold others.
fn value_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| Some(line.trim_start().strip_prefix(key)?.trim()))
}

fn celsius(value: &str, units_per_degree: f64) -> Option<f64> {
    Some(value.parse::<f64>().ok()? / units_per_degree)
        .filter(|degrees| PLAUSIBLE_C.contains(degrees))
}

fn keep_hottest(hottest: &mut Option<f64>, reading: Option<f64>) {
    *hottest = hottest.iter().copied().chain(reading).reduce(f64::max);
}

fn note_cap(health: &mut Health, capped: bool) {
    health.cpu_capped = Some(capped || health.cpu_capped == Some(true));
}

fn read_thermal_service(text: &str, health: &mut Health) {
    // Without a HAL, or under `cmd thermalservice override-status`, the status is no reading.
    if value_after(text, "HAL Ready:") != Some("false")
        && value_after(text, "IsStatusOverride:") != Some("true")
    {
        health.thermal_status =
            value_after(text, "Thermal Status:").and_then(|status| status.parse().ok());
    }
    // The cached section holds each sensor's last alarm, which may be hours old.
    let live = text
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != "Current temperatures from HAL:")
        .skip(1);
    for row in live.map_while(|line| line.strip_prefix("Temperature{")) {
        let field = |key| {
            row.split(',')
                .find_map(|field| field.trim().strip_prefix(key))
        };
        let sensor = match field("mType=") {
            Some("0") => &mut health.cpu_c,
            Some("2") => &mut health.battery_c,
            Some("3") => &mut health.skin_c,
            _ => continue,
        };
        keep_hottest(
            sensor,
            field("mValue=").and_then(|value| celsius(value, 1.0)),
        );
    }
}

fn read_battery_service(text: &str, health: &mut Health) {
    let Some((_, text)) = text.split_once("Current Battery Service state:") else {
        return;
    };
    // After `dumpsys battery unplug` or `set`, the values are frozen.
    if value_after(text, "present:") == Some("false") || text.contains("UPDATES STOPPED") {
        return;
    }
    let number = |key| value_after(text, key)?.parse::<u64>().ok();
    let positive = |key| number(key).filter(|value| *value > 0);
    health.battery_percent = number("level:")
        .and_then(|level| {
            u8::try_from(level.checked_mul(100)? / positive("scale:").unwrap_or(100)).ok()
        })
        .filter(|percent| *percent <= 100);
    health.voltage_mv = positive("voltage:").and_then(|millivolts| millivolts.try_into().ok());
    health.charge_uah = positive("Charge counter:");
    health.battery_c = health
        .battery_c
        .or_else(|| celsius(value_after(text, "temperature:")?, 10.0));
    let sources = [
        "AC powered:",
        "USB powered:",
        "Wireless powered:",
        "Dock powered:",
    ];
    let powered = sources
        .iter()
        .filter_map(|source| value_after(text, source));
    health.plugged = powered
        .map(|value| value == "true")
        .reduce(|any, this| any || this);
}

type SysfsFolder<'a> = BTreeMap<&'a str, &'a str>;

fn sysfs_folders(text: &str) -> BTreeMap<&str, SysfsFolder<'_>> {
    let mut folders = BTreeMap::<_, SysfsFolder>::new();
    for line in text.lines().filter(|line| line.starts_with("/sys/")) {
        if let Some((path, value)) = line.rsplit_once(':')
            && let Some((folder, file)) = path.rsplit_once('/')
        {
            folders
                .entry(folder)
                .or_default()
                .insert(file, value.trim());
        }
    }
    folders
}

fn read_sysfs_folder(path: &str, folder: &SysfsFolder, health: &mut Health) {
    let number = |file| folder.get(file)?.parse::<u64>().ok();
    if let (Some(allowed @ 1..), Some(possible @ 1..)) =
        (number("scaling_max_freq"), number("cpuinfo_max_freq"))
    {
        note_cap(health, allowed < possible);
        let cluster = path.rsplit('/').next().unwrap_or(path);
        let cap = (allowed as f64 / possible as f64 * 1e3).round() / 1e3;
        health.cpu_caps.insert(cluster.to_owned(), cap.min(1.0));
    }
    let kind = folder
        .get("type")
        .map(|kind| kind.to_ascii_lowercase())
        .unwrap_or_default();
    if ["cpu", "soc", "x86_pkg"]
        .iter()
        .any(|name| kind.starts_with(name))
    {
        keep_hottest(
            &mut health.cpu_c,
            folder.get("temp").and_then(|value| celsius(value, 1000.0)),
        );
    }
    // A mouse's battery has the scope "Device".
    if kind == "battery"
        && folder.get("scope") != Some(&"Device")
        && health.battery_percent.is_none()
    {
        health.battery_percent = number("capacity").and_then(|percent| percent.try_into().ok());
        let status = folder.get("status").filter(|status| **status != "Unknown");
        health.plugged = status.map(|status| *status != "Discharging");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::getprop::Properties;

    fn fixture(name: &str) -> String {
        std::fs::read_to_string(format!(
            "{}/tests/fixtures/devices/{name}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    }

    #[test]
    fn a_phone_is_read_live_and_by_whole_keys() {
        let expected = Health {
            thermal_status: Some(2),
            skin_c: Some(41.25),
            cpu_c: Some(71.0),
            battery_c: Some(38.4),
            battery_percent: Some(62),
            plugged: Some(true),
            voltage_mv: Some(4011),
            charge_uah: Some(2_604_000),
            cpu_capped: Some(true),
            cpu_caps: [("policy0".into(), 0.75), ("policy4".into(), 1.0)].into(),
            awake: Some(false),
            ..Health::default()
        };
        let text = fixture("invented_hot_phone.txt");
        assert_eq!(read(&text), expected);
        assert_eq!(read(&text.replace('\n', "\r\n")), expected);
    }

    #[test]
    fn what_is_no_reading_is_none() {
        let text = fixture("invented_hot_phone.txt");
        let no_hal = read(
            &text
                .replace("HAL Ready: true", "HAL Ready: false")
                .replace("Current temperatures", "None"),
        );
        assert_eq!(
            (no_hal.thermal_status, no_hal.skin_c, no_hal.cpu_c),
            (None, None, None)
        );
        let no_battery = read(&text.replace("present: true", "present: false"));
        assert_eq!(
            (
                no_battery.battery_percent,
                no_battery.plugged,
                no_battery.battery_c
            ),
            (None, None, None)
        );
        assert_eq!(
            read("Can't find service: thermalservice\n"),
            Health::default()
        );
    }

    #[test]
    fn a_board_is_capped_only_by_present_throttling() {
        let text = fixture("invented_board.txt");
        let expected = Health {
            cpu_c: Some(58.95),
            cpu_capped: Some(false),
            cpu_caps: [("policy0".into(), 1.0)].into(),
            firmware_throttled: Some(false),
            ..Health::default()
        };
        assert_eq!(read(&text), expected);
        assert_eq!(
            read(&text.replace("0x50000", "0x50005")).firmware_throttled,
            Some(true)
        );
        assert_eq!(resident_mb(&text), Some(1.5));
    }

    #[test]
    fn a_missing_soc_key_falls_back_to_the_platform() {
        let old = Properties::parse(
            "[ro.board.platform]: [mt0000]\r\n[ro.soc.model]: []\r\n[odd]: [a]: [b]\n",
        );
        assert_eq!(
            (old.soc_id(), old.get("odd")),
            (Some("mt0000"), Some("a]: [b"))
        );
    }
}
