//! The types of other folders that flags take as values.

use clap::builder::PossibleValue;
use strum::VariantArray;

use crate::catalogue::Basis;
use crate::record::{Accelerator, Precision};
use crate::runtime::runner_build::RunnerPlatform;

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

impl clap::ValueEnum for RunnerPlatform {
    fn value_variants<'a>() -> &'a [Self] {
        Self::VARIANTS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let value = PossibleValue::new(self.platform());
        Some(match self {
            Self::AndroidArm64 => value.alias("android"),
            Self::MacosArm64 => value.alias("macos"),
            _ => value,
        })
    }
}
