use super::*;

const ROWS: Rows = Rows { first: 0, last: 99 };

fn seed(role: Role, sample: u64) -> Seed {
    Seed {
        position: 0,
        sample,
        role,
        seeding: Seeding::Signed,
    }
}

fn words(element: Element, shape: &[usize], seed: Seed) -> impl Iterator<Item = [u8; 4]> {
    let port = RuntimePort {
        name: "x".to_owned(),
        element,
        shape: shape.to_vec(),
        quantization: None,
    };
    let mut words = vec![[0xff; 4]; shape.iter().product()];
    write(words.as_flattened_mut(), &port, seed);
    words.into_iter()
}

fn integers(shape: &[usize], seed: Seed) -> Vec<i32> {
    Vec::from_iter(words(Element::Int32, shape, seed).map(i32::from_le_bytes))
}

fn reals(shape: &[usize], seed: Seed) -> Vec<f32> {
    Vec::from_iter(words(Element::Float32, shape, seed).map(f32::from_le_bytes))
}

#[test]
fn floats_come_in_several_magnitudes() {
    let picture = Role::Picture { is_planar: true };
    for (role, sample, least, most) in [
        (Role::Plain, 0, -1.0, 1.0),
        (Role::Plain, 1, -3.0, 3.0),
        (Role::Plain, 2, -0.1, 0.1),
        (Role::Plain, 3, 0.0, 1.0),
        (Role::Positive, 1, 0.1, 3.0),
        (picture, 0, 0.1, 1.0),
        (picture, 1, 0.02, 1.0),
        (picture, 2, 0.02, 0.3),
        (picture, 3, -1.0, 1.0),
    ] {
        let values = reals(&[1, 3, 40, 30], seed(role, sample));
        let low = values.iter().copied().fold(f32::MAX, f32::min);
        let high = values.iter().copied().fold(f32::MIN, f32::max);
        assert!(least <= low && high <= most, "{role:?} {sample}");
        assert!(high - low > 0.85 * (most - least), "{role:?} {sample}");
    }
}

#[test]
fn values_differ_only_by_input_and_sample() {
    let first = seed(Role::Plain, 0);
    let values = |seed| reals(&[64], seed);
    assert_eq!(values(first), values(first));
    assert_ne!(values(first), values(seed(Role::Plain, KINDS)));
    let position = 1;
    assert_ne!(values(first), values(Seed { position, ..first }));
}

#[test]
fn ids_reach_both_ends_of_their_table_and_never_leave_it() {
    let role = Role::Ids {
        rows: ROWS,
        padding: None,
    };
    for shape in [&[1, 16][..], &[2, 3], &[1, 1], &[]] {
        let ids = Vec::from_iter((0..KINDS).flat_map(|it| integers(shape, seed(role, it))));
        assert!([0, 98, 99].iter().all(|id| ids.contains(id)), "{ids:?}");
        assert!(ids.iter().all(|id| (0..100).contains(id)), "{ids:?}");
    }
}

#[test]
fn the_padding_id_stands_only_where_a_mask_would_hide_a_token() {
    let role = Role::Ids {
        rows: Rows { first: 0, last: 2 },
        padding: Some(0),
    };
    let mask = Role::Mask { kept: 1, hidden: 0 };
    for sample in 0..KINDS {
        let ids = integers(&[2, 12], seed(role, sample)).into_iter();
        let is_token = Vec::from_iter(ids.map(|id| i32::from(id != 0)));
        assert_eq!(is_token, integers(&[2, 12], seed(mask, sample)));
    }
}

#[test]
fn masks_are_full_and_padded_on_either_side() {
    let mask = |shape, sample| integers(shape, seed(Role::Mask { kept: 1, hidden: 0 }, sample));
    assert_eq!(mask(&[1, 6], 0), [1, 1, 1, 1, 1, 1]);
    assert_eq!(mask(&[1, 6], 1), [1, 1, 1, 1, 0, 0]);
    assert_eq!(mask(&[1, 6, 1], 2), [0, 0, 1, 1, 1, 1]);
    assert_eq!(mask(&[6], 3), [1, 1, 0, 0, 0, 0]);
    assert!((0..KINDS).all(|sample| mask(&[2, 1], sample) == [1, 1]));
}

#[test]
fn positions_are_consecutive_and_reach_the_last_row() {
    let positions = |sample| integers(&[3], seed(Role::Positions { rows: ROWS }, sample));
    assert_eq!(positions(0), [0, 1, 2]);
    assert_eq!(positions(1), [97, 98, 99]);
}

#[test]
fn unknown_integers_fit_any_table_and_hide_no_first_token() {
    let values = integers(&[128, 8], seed(Role::Plain, 1));
    assert!(values.contains(&0) && values.iter().all(|value| [0, 1].contains(value)));
    assert!(values.chunks(8).all(|row| row[0] == 1));
}
