//! `bench report`

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;

use super::Status;
use super::output::{Stdout, no_records, say};
use crate::record::display::counted;
use crate::report;
use crate::store::Store;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench report
  bench report --records ../lab/records --out public --title 'Gemma on phones'
  bench report --compare 0.16.0 0.18.1")]
pub struct Args {
    /// The records to show
    #[arg(long, value_name = "DIR", default_value = "records")]
    records: PathBuf,
    /// Where to write the site; files that bench did not write are left alone
    #[arg(long, value_name = "DIR", default_value = "reports")]
    out: PathBuf,
    /// The site's name, at the head of every page
    #[arg(long, value_name = "TEXT", default_value = report::DEFAULT_TITLE)]
    title: String,
    /// Add a page that compares two sides, named as for `bench compare`
    #[arg(long, num_args = 2, value_names = ["BASE", "NEW"], action = clap::ArgAction::Set)]
    compare: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let records = args.records.display();
    ensure!(
        !args.records.is_file(),
        "{records} is a file; --records takes a folder of records"
    );
    let is_store = |out: PathBuf| {
        args.records
            .canonicalize()
            .is_ok_and(|records| records == out)
    };
    ensure!(
        !args.out.is_file() && !args.out.canonicalize().is_ok_and(is_store),
        "the site needs a folder of its own, which {} is not; give another --out",
        args.out.display()
    );
    let comparison;
    let mut compared = None;
    if let [base, new] = &args.compare[..] {
        (comparison, _) = super::compare::between(base, Some(new), &args.records)?;
        compared = Some(report::Compared {
            base,
            new,
            comparison: &comparison,
        });
    }
    let built = report::build(
        &Store::at(&args.records),
        &args.out,
        &args.title,
        compared.as_ref(),
    )?;
    for file in &built.unreadable {
        say!("left out: {file}");
    }
    if built.models == 0 {
        say!("{}", no_records(&args.records));
    } else {
        say!(
            "{} of {}",
            counted(built.results, "result"),
            counted(built.models, "model")
        );
    }
    writeln!(Stdout, "{}", built.overview.display())?;
    Ok(if built.unreadable.is_empty() {
        Status::AllWell
    } else {
        Status::Finding
    })
}
