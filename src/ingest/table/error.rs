//! The limits of a table, and why one is refused.

use super::columns::Field;

/// The limits keep a card small enough to read.
pub const MAX_BYTES: usize = 4 << 20;
pub const MAX_ROWS: usize = 2000;
pub const MAX_COLUMNS: usize = 200;
pub const MAX_HEADING_BYTES: usize = 1000;

/// Why a table was not read. Nothing is guessed.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("a table may have up to {} MiB, {MAX_ROWS} rows, {MAX_COLUMNS} columns and {MAX_HEADING_BYTES} bytes in a heading; split or shorten it", MAX_BYTES >> 20)]
    TooLarge,
    #[error("not UTF-8 text; save it as \"CSV UTF-8\"")]
    Encoding,
    #[error("not valid JSON: {0}")]
    Json(serde_json::Error),
    #[error(
        "no table of figures: looked for a header with `runtime`, `device`, `backend`, `date`, and one of \
         `latency_p50_ms`, `latency_avg_ms`, `tokens_per_s` or `peak_mem_mb`. Run files, cards and runtime logs can be imported too"
    )]
    NoHeader,
    #[error("the table has a header and no rows")]
    NoRows,
    #[error("columns {0:?} and {1:?} mean the same; remove or rename one")]
    Twice(String, String),
    #[error("{row} has more cells than the header; quote the cells that hold a separator")]
    Ragged { row: String },
    #[error("{row}, column {column:?}: {cause}")]
    Cell {
        row: String,
        column: String,
        cause: String,
    },
    #[error("{row} has no {0}; fill a column named `{0}`, or give {1}", field.name(), field.flag())]
    Missing { row: String, field: Field },
    #[error("the table holds several models ({0}); leave --model-id out")]
    SeveralModels(String),
    #[error(
        "the models {0:?} and {1:?} would get one id, which keeps only a to z and digits; rename one"
    )]
    SameId(String, String),
}
