//! `bench devices`, `bench doctor` and the profiles. In the rig, since they may start an adb server.

use serde_json::{Value, json};

use super::quick;
use crate::support::rig::Rig;
use crate::support::{Folder, Ran, shared};

fn find<'a>(rows: &'a Value, key: &str, value: &str) -> &'a Value {
    rows.as_array()
        .unwrap()
        .iter()
        .find(|row| row[key] == value)
        .unwrap()
}

#[test]
fn a_wrong_name_is_bad_input_and_an_absent_phone_a_lab_fault() {
    Rig::of(1).run(|_| {
        let folder = Folder::new();
        let run = |device| Ran::of(&mut quick(&folder, device, &["conv_f32.tflite"]));
        run("galaxy-s62").exits(2).says("did you mean galaxy-s26?");
        run("R5CX00AB").exits(2).says("no attached adb serial");
        Ran::of(quick(&folder, "127.0.0.1:6002", &["conv_f32.tflite"]).arg("--return-limit=0"))
            .exits(3)
            .says("wireless debugging");
        run("galaxy-s26")
            .exits(3)
            .says("no phone of the model SM-S942*")
            .says("Rig Phone 1");
        folder.write("devices/galaxy-s26.toml", "model = 'Rig*'\nthreds = 2\n");
        run("galaxy-s26")
            .exits(2)
            .says("galaxy-s26.toml")
            .says("did you mean `threads`?");
        assert!(!folder.path("records").exists());
    });
}

#[test]
fn phones_are_listed_and_given_profiles() {
    Rig::of(3).run(|phones| {
        let folder = Folder::new();
        phones[0].set_prop("ro.product.model", "Pixel 8a");
        phones[1].set_prop("ro.product.model", "Odd \"One\" 2");
        phones[2].control("kill");
        let rows = folder.bench(&["devices", "--json"]).exits(0).json();
        assert_eq!(
            find(&rows, "name", "pixel-8a")["serial"],
            phones[0].serial()
        );
        assert_eq!(find(&rows, "name", "galaxy-s26")["ready"], false);
        assert_eq!(find(&rows, "name", &phones[1].serial())["ready"], true);
        assert_eq!(find(&rows, "name", &phones[2].serial())["ready"], false);

        folder.bench(&["devices", "add"]).exits(2).says("--serial");
        let add = || {
            Ran::of(
                folder
                    .command()
                    .args(["devices", "add"])
                    .env("ANDROID_SERIAL", phones[1].serial()),
            )
        };
        add().exits(0).says("devices/odd-one-2.toml");
        add().exits(2).says("exists already");
        let rows = folder.bench(&["devices", "--json"]).exits(0).json();
        let added = find(&rows, "name", "odd-one-2");
        assert_eq!(
            (&added["model"], &added["ready"]),
            (&json!("Odd \"One\" 2"), &json!(true))
        );
    });
}

#[test]
fn only_the_adb_server_that_is_meant_is_started() {
    Rig::of(1).run(|phones| {
        let folder = Folder::new();
        Ran::of(std::process::Command::new("adb").arg("kill-server")).exits(0);
        let doctor = ["doctor", "--device", &phones[0].serial()];
        Ran::of(
            folder
                .command()
                .args(doctor)
                .env("ANDROID_ADB_SERVER_PORT", "5099"),
        )
        .says("Rig Phone 1");
        assert!(std::net::TcpStream::connect("127.0.0.1:5099").is_ok());
        assert!(std::net::TcpStream::connect("127.0.0.1:5037").is_err());
    });
}

#[test]
fn the_doctor_gives_each_trouble_its_remedy() {
    Rig::of(1).with_runtime().run(|phones| {
        let folder = Folder::new();
        folder
            .bench(&["doctor"])
            .exits(0)
            .says("a stand-in")
            .says("skin 31.5 °C, battery 87%");
        let check = |work_dir: &str, status, name| {
            folder.write(
                "devices/p.toml",
                format!("model = 'Rig*'\ncool_skin_c = 30\nwork_dir = '{work_dir}'"),
            );
            let checks = folder
                .bench(&["doctor", "--device", "p", "--json"])
                .exits(status)
                .json();
            find(&checks, "check", name)["detail"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        assert!(check("/data/local/small", 3, "space").contains("make room"));
        assert!(check("/system/new", 3, "space").contains("cannot be written"));
        assert!(check("/data/local/tmp", 0, "gpu").contains("no GPU"));
        assert!(check("/data/local/tmp", 0, "health").contains("above 30"));
        folder.write(
            "devices/p.toml",
            "model = 'Rig*'\naccelerators = ['npu']\n[npu]\nsoc = 'SM8850'",
        );
        folder
            .bench(&["doctor", "--device", "p"])
            .exits(3)
            .says("libQnnHtpV81Skel.so");
        assert_eq!(std::fs::read_dir(phones[0].data("")).unwrap().count(), 0);
    });
}

#[test]
fn real_phones_sensors_and_properties_are_read() {
    let Some(field) = shared("logs/field") else {
        return;
    };
    Rig::of(1).with_runtime().run(|phones| {
        let read = |name: &str| std::fs::read_to_string(field.join(name)).unwrap();
        let measure = |properties, battery| {
            let properties = read(properties).replace("]: [", "=").replace(['[', ']'], "");
            std::fs::write(phones[0].state("props"), properties).unwrap();
            std::fs::write(phones[0].state("battery"), read(battery)).unwrap();
            std::fs::write(phones[0].state("thermal"), read("dumpsys_thermalservice_pixel.txt")).unwrap();
            let folder = Folder::new();
            Ran::of(&mut quick(&folder, &phones[0].serial(), &["conv_f32.tflite"])).exits(0);
            let stored = super::measurements(&folder.path("records")).remove(0);
            (stored["device"].clone(), stored["samples"][0]["health_before"].clone())
        };

        let (device, health) = measure("getprop_qualcomm_sm8635.txt", "dumpsys_battery_discharging.txt");
        let expected = json!({"slug": "poco-f6-24069pc21i", "name": "POCO F6 (24069PC21I)", "soc": "Qualcomm SM8635",
            "os_build": "Android 15 (BP1A.250405.007)", "stand_in": true});
        assert_eq!(device, expected);
        let expected = json!({"thermal_status": 0, "skin_c": 31.4255, "cpu_c": 43.000004, "battery_c": 31.7,
            "battery_percent": 100, "plugged": false, "voltage_mv": 4318, "charge_uah": 3140000, "cpu_capped": false,
            "cpu_caps": {"policy0": 1.0}, "awake": true});
        assert_eq!(health, expected);

        let (device, health) = measure("getprop_mediatek_no_soc_key.txt", "dumpsys_battery_absent.txt");
        assert_eq!((&device["name"], &device["soc"]), (&json!("Xiaomi miel"), &json!("mt6781")));
        for absent in ["battery_percent", "plugged", "voltage_mv", "charge_uah"] {
            assert_eq!(health[absent], Value::Null);
        }
    });
}
