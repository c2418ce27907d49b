use super::*;

fn named(model: &'static str) -> impl FnOnce(&mut Value) {
    move |it| it["model"]["id"] = json!(model)
}

#[test]
fn two_folders_are_compared_cell_by_cell() {
    let folder = Folder::new();
    for (model, before, after) in [
        ("kept", 10.0, 10.0),
        ("slowed", 10.0, 12.0),
        ("sped", 10.0, 8.0),
    ] {
        measure(&folder, "base", &format!("{model}-1"), before, named(model));
        measure(&folder, "new", &format!("{model}-2"), after, named(model));
    }
    measure(&folder, "base", "gone-1", 10.0, named("gone"));
    measure(&folder, "base", "split-1", 10.0, named("split"));
    measure(&folder, "new", "split-2", 10.0, |it| {
        named("split")(it);
        it["audit"]["full_delegation"] = json!(false);
        it["audit"]["delegated_ops"] = json!(3);
    });
    insta::assert_snapshot!(bench(&folder, "compare base new").exits(1).stdout);

    let cell = bench(&folder, "compare base new --json").exits(1).json()["cells"][2].clone();
    assert_eq!(
        (&cell["verdict"], &cell["findings"][0]["kind"]),
        (&json!("slower"), &json!("regression"))
    );
    let figure = &cell["figures"][0];
    assert!((figure["change"].as_f64().unwrap() - 0.2).abs() < 1e-9);
    assert!((figure["p_holm"].as_f64().unwrap() - 4.0 * 2.0 / 924.0).abs() < 1e-12);
    bench(&folder, "compare base base").exits(0).says("5 same");
}

#[test]
fn a_side_can_be_a_version_a_sitting_or_a_measurement() {
    let folder = Folder::new();
    for (id, sitting, version, latency) in [
        ("m-old", "s-early", "0.16.0", 10.0),
        ("m-new", "s-late", "0.18.1", 20.0),
    ] {
        measure(&folder, "records", id, latency, |it| {
            it["sitting"] = json!(sitting);
            it["engine"]["runtime_version"] = json!(version);
        });
    }
    for (base, new) in [
        ("0.16.0", "0.18.1+litert"),
        ("s-e", "s-late"),
        ("m-old", "records/measurements/m-new"),
    ] {
        folder
            .bench(&["compare", base, new])
            .exits(1)
            .says("+100.0%");
        folder
            .bench(&["compare", new, base])
            .exits(0)
            .says("1 faster");
    }
    bench(&folder, "compare 0.17.0 0.18.1")
        .exits(2)
        .says("whose versions are 0.16.0, 0.18.1")
        .says("the latest first: s-");
    bench(&folder, "compare s- 0.18.1")
        .exits(2)
        .says("begins 2 ids");
}

#[test]
fn unlike_conditions_and_unreadable_records_never_pass_the_gate() {
    let folder = Folder::new();
    measure(&folder, "base", "one", 10.0, |_| {});
    measure(&folder, "new", "two", 10.0, |it| {
        it["conditions"]["threads"] = json!(2)
    });
    bench(&folder, "compare base new")
        .exits(2)
        .says("threads differs: 4 against 2");
    measure(&folder, "new", "two", 10.0, |_| {});
    bench(&folder, "compare base new").exits(0);
    folder.write("new/measurements/three/measurement.json", "{");
    bench(&folder, "compare base new")
        .exits(2)
        .says("three/measurement.json");
    let same_folder = bench(&folder, "compare new two --records new").exits(2);
    assert_eq!(same_folder.stderr.matches("three/").count(), 1);
}

#[test]
fn published_figures_stand_side_by_side() {
    let folder = Folder::new();
    let mut file = invented("run_file");
    folder.write("base.json", file.to_string());
    file["results"][0]["decode_tokens_per_s"] = json!(2.025);
    folder.write("new.json", file.to_string());
    bench(&folder, "compare base.json new.json")
        .exits(0)
        .says("-90.0%")
        .says("never called significant");
}

#[test]
fn two_models_are_sent_to_the_command_that_measures_them() {
    let model = crate::support::model("conv_f32.tflite");
    Folder::new()
        .bench(&["compare", &model, &model])
        .exits(2)
        .says("bench run NEW --against OLD");
}

#[test]
fn the_id_of_a_run_alone_compares_its_two_sides() {
    let folder = Folder::new();
    // Two phones of one name, and only the second is slower.
    for (phone, latency) in [("first", 10.0), ("second", 20.0)] {
        for (side, latency) in [("base", 10.0), ("new", latency)] {
            measure(
                &folder,
                "records",
                &format!("{phone}-{side}"),
                latency,
                |it| {
                    it["sitting"] = json!("run-1");
                    it["model"]["id"] = json!(side);
                    it["pairing"] = json!({"side": side, "pair": phone});
                },
            );
        }
    }
    let json = bench(&folder, "compare run- --json").json();
    let pairs = json["cells"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(pairs.map(|it| json!([
            it["base"]["measurement"],
            it["new"]["measurement"],
            it["verdict"]
        ]))),
        json!([
            ["first-base", "first-new", "same"],
            ["second-base", "second-new", "slower"]
        ])
    );
    bench(&folder, "compare run-1")
        .exits(1)
        .says("base → new on phone");
    measure(&folder, "records", "plain", 1.0, |it| {
        it["sitting"] = json!("run-2")
    });
    bench(&folder, "compare run-2")
        .exits(2)
        .says("name a second side");
}
