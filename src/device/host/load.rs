//! How much of this computer other programs used during a launch. Only Linux says.
//!
//! The load average would not do: it lags by a minute, and counts our own launches.

use std::fs;

/// A shorter launch spans too few of the kernel's ticks, each of 10 ms, to give a share.
const MIN_TICKS_PER_CPU: u64 = 25;

/// The kernel's counters at one moment, for the CPUs that we may use.
pub struct CpuTimes {
    cpus: u64,
    busy: u64,
    idle: u64,
    /// Ours, and that of our children that have ended.
    own: u64,
}

impl CpuTimes {
    pub fn now() -> Option<Self> {
        let read = |path| fs::read_to_string(path).ok();
        let status = read("/proc/self/status")?;
        let mut lines = status.lines();
        let allowed = lines.find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?;
        Self::parse(&read("/proc/stat")?, &read("/proc/self/stat")?, allowed)
    }

    /// `allowed` is a list such as `0-3,8`.
    fn parse(system: &str, process: &str, allowed: &str) -> Option<Self> {
        // utime, stime, cutime and cstime, counted from the field after the program's name.
        let own = process
            .rsplit_once(')')?
            .1
            .split_whitespace()
            .skip(11)
            .take(4);
        let mut times = Self {
            cpus: 0,
            busy: 0,
            idle: 0,
            own: own.filter_map(|ticks| ticks.parse::<u64>().ok()).sum(),
        };
        let rows = system.lines().filter_map(|line| line.strip_prefix("cpu"));
        // The first row sums the others, and has no number.
        for row in rows.filter(|row| !row.starts_with(' ')) {
            let numbers = Vec::from_iter(row.split(' ').filter_map(|it| it.parse::<u64>().ok()));
            if let [
                cpu,
                user,
                nice,
                kernel,
                idle,
                iowait,
                irq,
                softirq,
                steal,
                ..,
            ] = numbers[..]
                && is_listed(cpu, allowed)
            {
                times.cpus += 1;
                times.busy += user + nice + kernel + irq + softirq + steal;
                times.idle += idle + iowait;
            }
        }
        Some(times)
    }

    /// The share of the CPUs' time since `earlier` that went to other programs, from 0 to 1.
    pub fn others_share_since(&self, earlier: &Self) -> Option<f64> {
        let busy = self.busy.checked_sub(earlier.busy)?;
        let total = busy + self.idle.checked_sub(earlier.idle)?;
        let others = busy.saturating_sub(self.own.checked_sub(earlier.own)?);
        (total >= MIN_TICKS_PER_CPU * self.cpus.max(1)).then(|| others as f64 / total as f64)
    }
}

fn is_listed(cpu: u64, list: &str) -> bool {
    list.trim().split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&cpu))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// CPUs 0 and 1 have these times each, and CPU 2, which is not ours, is always busy.
    fn times(busy: u64, idle: u64, children: u64) -> CpuTimes {
        let row = format!("{busy} 0 0 {idle} 0 0 0 0 0 0");
        let system = format!(
            "cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 {row}\ncpu1 {row}\ncpu2 {} 0 0 0 0 0 0 0 0 0\n",
            busy + idle
        );
        let process = format!("7 (a b) S 1 7 7 0 -1 0 0 0 0 0 3 2 {children} 0 20 0 1");
        CpuTimes::parse(&system, &process, "\t0-1").unwrap()
    }

    #[test]
    fn only_other_programs_on_our_cpus_count() {
        let start = times(500, 500, 40);
        assert_eq!(times(600, 500, 240).others_share_since(&start), Some(0.0));
        assert_eq!(times(575, 525, 90).others_share_since(&start), Some(0.5));
        assert_eq!(times(510, 500, 40).others_share_since(&start), None);
    }
}
