use super::*;
use crate::record::invented::measurement;
use crate::record::{BaseAgreement, Interface, Measurement, OutputCheck, OutputQuality, Quality};

/// A variant with its own file, and the same ports as all the others.
fn variant(name: &str, latency: f64) -> Measurement {
    let mut variant = measurement(name, 1, &[latency, latency * 1.01]);
    variant.model.artifact = format!("{name}.tflite");
    variant.model.sha256 = Some(format!("{:0<64}", hex::encode(name)));
    variant.interface = Some(Interface::default());
    variant
}

fn scored(name: &str, latency: f64, quality: Quality) -> Measurement {
    let mut variant = variant(name, latency);
    variant.audit.quality = Some(Quality {
        reference: Some("float.tflite".into()),
        ..quality
    });
    variant
}

fn cosine(value: f64) -> Quality {
    Quality {
        outputs: vec![OutputQuality {
            cosine: Some(value),
            ..OutputQuality::default()
        }],
        ..Quality::default()
    }
}

fn with_check(mut variant: Measurement, answer: OutputCheck) -> Measurement {
    variant.audit.conclude(answer, "An invented reason.");
    variant
}

fn conclusions<const N: usize>(variants: [Measurement; N]) -> Vec<String> {
    rankings(&variants.map(CellResult::from))[0].conclusions()
}

#[test]
fn the_fastest_is_named_with_what_it_loses() {
    let float = scored("float", 9.0, cosine(1.0));
    assert_eq!(
        conclusions([float, scored("int4", 2.0, cosine(0.91))]),
        [
            "The fastest that works is int4 on the GPU.",
            "It loses quality: cosine 0.91000, against 1.00000 for float on the GPU."
        ]
    );
    // The best of the run still loses against a reference that was not measured.
    let lossy = [("int8", 2.0, 0.99), ("int4", 3.0, 0.9)];
    let said = conclusions(lossy.map(|(name, ms, value)| scored(name, ms, cosine(value))));
    assert!(said[1].ends_with("1.00000 for float.tflite."), "{said:?}");

    let said = conclusions([variant("float", 9.0), variant("int4", 2.0)]);
    assert!(said[1].starts_with("Its quality was not compared"));
}

#[test]
fn what_is_wrong_or_in_doubt_is_never_recommended() {
    let wrong = || with_check(variant("wrong", 1.0), OutputCheck::Wrong);
    let doubtful = || with_check(variant("doubtful", 2.0), OutputCheck::Unsettled);
    let said = conclusions([wrong(), doubtful(), variant("slow", 9.0)]);
    assert_eq!(said[0], "The fastest that works is slow on the GPU.");
    assert_eq!(
        said[2],
        "doubtful on the GPU is faster, but its output is unsettled."
    );
    assert_eq!(
        conclusions([wrong(), doubtful()]),
        [
            "None of them is known to work.",
            "doubtful on the GPU runs, but its output is unsettled."
        ]
    );
    let results = [wrong(), doubtful()].map(CellResult::from);
    let ranks = Vec::from_iter(rankings(&results)[0].entries.iter().map(|it| it.rank));
    assert_eq!(ranks, [Some(1), None]);
}

#[test]
fn language_models_are_ranked_by_kl_and_not_by_perplexity() {
    let variants = [
        ("int4", 1.0, 0.348, 113.5),
        ("clipped", 2.0, 0.237, 100.8),
        ("mixed", 3.0, 0.115, 102.4),
        ("int8", 4.0, 0.022, 89.9),
    ];
    let results = variants.map(|(name, latency, kl, perplexity)| {
        let quality = Quality {
            kl_divergence: Some(kl),
            perplexity: Some(perplexity),
            ..Quality::default()
        };
        CellResult::from(scored(name, latency, quality))
    });
    let ranking = &rankings(&results)[0];
    let order = Vec::from_iter(ranking.entries.iter().map(|it| &it.result.model.id));
    assert_eq!(order, ["int8", "mixed", "clipped", "int4"]);
    assert!(ranking.conclusions()[1].contains("KL divergence 0.348"));
}

#[test]
fn perplexities_of_models_that_may_have_other_tokenizers_are_not_compared() {
    let models = [("small", 1.0, 90.0), ("other", 2.0, 30.0)];
    let said = conclusions(models.map(|(name, latency, perplexity)| {
        let mut model = variant(name, latency);
        model.audit.quality = Some(Quality {
            perplexity: Some(perplexity),
            ..Quality::default()
        });
        model
    }));
    assert!(said[1].starts_with("Its quality was not compared"));
}

#[test]
fn a_slower_twin_is_no_trade_off() {
    let variants = [("fast", 1.0, 0.999_98), ("twin", 2.0, 1.0)];
    let results = variants.map(|(name, ms, value)| scored(name, ms, cosine(value)).into());
    let ranking = &rankings(&results)[0];
    let best = Vec::from_iter(ranking.entries.iter().map(|it| it.is_best_trade_off));
    assert_eq!(best, [true, false]);
    assert_eq!(ranking.conclusions().len(), 1);
}

#[test]
fn models_that_share_only_a_base_runtime_are_not_variants() {
    let results = [("net", 10), ("other", 20)].map(|(name, size)| {
        let mut model = variant(name, 1.0);
        model.interface.as_mut().unwrap().port_sizes = vec![Some(size)];
        model.audit.quality = Some(Quality {
            reference: Some("0.16.0".into()),
            base: Some(BaseAgreement {
                name: "0.16.0".into(),
                ..BaseAgreement::default()
            }),
            ..cosine(1.0)
        });
        CellResult::from(model)
    });
    assert!(rankings(&results).is_empty());
}
