//! The stored types that flags take as values.

use clap::builder::PossibleValue;

use crate::catalogue::Basis;
use crate::record::{Accelerator, Precision};

macro_rules! flag_values {
    ($($type:ty: $all:expr;)*) => {$(
        impl clap::ValueEnum for $type {
            fn value_variants<'a>() -> &'a [Self] {
                &$all
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(PossibleValue::new(self.name()))
            }
        }
    )*};
}

flag_values! {
    Accelerator: Self::ALL;
    Precision: [Self::Fp16, Self::Fp32];
    Basis: [Self::Measured, Self::VendorDoc, Self::Inferred, Self::Example];
}
