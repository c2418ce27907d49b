//! `bench report`

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;

use super::output::{Stdout, no_records, say};
use super::{Status, compare, ensure_folder};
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
    let records = &args.records;
    let out = &args.out;
    ensure_folder("--records", records)?;
    let real = |path: &PathBuf| path.canonicalize().ok();
    let is_store = real(out).is_some() && real(out) == real(records);
    ensure!(
        !out.is_file() && !is_store,
        "the site needs a folder of its own, which {} is not; give another --out",
        out.display()
    );
    let compared = match &args.compare[..] {
        [base, new] => Some(compare::between(base, Some(new), records)?.0),
        _ => None,
    };
    let built = report::build(&Store::at(records), out, &args.title, compared.as_ref())?;
    for file in &built.unreadable {
        say!("left out: {file}");
    }
    let results = counted(built.results, "result");
    match built.models {
        0 => say!("{}", no_records(records)),
        models => say!("{results} of {}", counted(models, "model")),
    }
    writeln!(Stdout, "{}", built.overview.display())?;
    Ok(Status::Finding.when(!built.unreadable.is_empty()))
}
