{
    use bench::record::{Measurement, Metric};

    let measurement: Measurement = serde_json::from_slice(&std::fs::read(path)?)?;
    let latency = measurement.estimate(Metric::LatencyP50Ms).ok_or("no latency")?;
    println!("{}: {}", measurement.verdict(), latency.show(Metric::LatencyP50Ms));
}
