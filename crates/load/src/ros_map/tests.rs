//! ROS maps: real ones pixel by pixel, the fields of the YAML file, and files that are refused.

use std::fs;

use approx::assert_abs_diff_eq;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use vipars_testing::shared;

use super::*;

const YAML: &str = "image: map.pgm\nresolution: 1\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n";
/// Black, unknown and white on top of a white row.
const PGM: &[u8] = b"P5\n# a comment\n3 2\n255\n\x00\xcd\xfe\xfe\xfe\xfe";

fn load_with_warning(
    yaml: impl AsRef<[u8]>,
    image: &[u8],
    unknown_is_free: bool,
) -> Result<(Shape, Option<String>), String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("map.yaml"), yaml).unwrap();
    fs::write(folder.path().join("map.pgm"), image).unwrap();
    read_map(&Files::default(), &folder.path().join("map.yaml"), unknown_is_free)
}

fn load(yaml: impl AsRef<[u8]>, image: &[u8], unknown_is_free: bool) -> Result<Shape, String> {
    load_with_warning(yaml, image, unknown_is_free).map(|(map, _)| map)
}

fn top_row(map: Result<Shape, String>) -> [bool; 3] {
    let map = map.unwrap();
    [0.5, 1.5, 2.5].map(|x| map.distance([x, 1.5]) == 0.0)
}

#[test]
fn real_maps_hold_the_pixels_that_are_not_free() {
    let rng = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[6; 32]);
    for (name, [width, height], resolution, origin, free) in [
        ("willow/willow-2010-02-18-0.10", [566, 608], 0.1, [0.0, 0.0], 0.196),
        ("nav2/depot", [604, 307], 0.05, [0.0, 0.0], 0.25),
        ("nav2/warehouse", [1006, 1674], 0.03, [-15.1, -25.0], 0.1),
        ("nav2/tb3_sandbox", [384, 384], 0.05, [-10.0, -10.0], 0.196),
    ] {
        let Some(yaml) = shared(&format!("maps/{name}.yaml")).map(PathBuf::from) else { return };
        let (map, bytes) = (
            read_map(&Files::default(), &yaml, false).unwrap().0,
            fs::read(yaml.with_extension("pgm")).unwrap(),
        );
        let pixels = &bytes[bytes.len() - width * height..];
        let filled =
            |x: usize, y: usize| f64::from(255 - pixels[(height - 1 - y) * width + x]) / 255.0 > free;
        let centre = |x: usize, y: usize| [0, 1].map(|i| origin[i] + ([x, y][i] as f64 + 0.5) * resolution);
        for _ in 0..5000 {
            let (x, y) = (rng.random_range(0..width), rng.random_range(0..height));
            assert_eq!(map.distance(centre(x, y)) == 0.0, filled(x, y), "{name} at {x}, {y}");
            let cells = (x..width).position(|x| filled(x, y));
            let range = cells.map_or(99.0, |cells| (cells as f64 - 0.5).max(0.0) * resolution);
            assert_abs_diff_eq!(map.ray(centre(x, y), [1.0, 0.0], 99.0), range, epsilon = 1e-9);
        }
        for _ in 0..5 {
            let (x, y) = (rng.random_range(0..width), rng.random_range(0..height));
            let gap = |a: usize, b: usize| (a.abs_diff(b) as f64 - 0.5).max(0.0) * resolution;
            let cells = (0..width * height).map(|i| (i % width, i / width)).filter(|&(i, j)| filled(i, j));
            let least = cells.map(|(i, j)| gap(x, i).hypot(gap(y, j))).fold(f64::INFINITY, f64::min);
            assert_abs_diff_eq!(map.distance(centre(x, y)), least, epsilon = 1e-9);
        }
    }
}

#[test]
fn thresholds_negate_and_mode_decide_the_cells() {
    assert_eq!(top_row(load(YAML, PGM, false)), [true, true, false]);
    assert_eq!(top_row(load(YAML, PGM, true)), [true, false, false]);
    assert_eq!(top_row(load(YAML.replace("0.196", "0.25"), PGM, false)), [true, false, false]);
    assert_eq!(top_row(load(YAML.replace("negate: 0", "negate: 1"), PGM, true)), [false, true, true]);
    assert_eq!(top_row(load(YAML.replace("negate: 0", "negate: True"), PGM, true)), [false, true, true]);
    assert_eq!(top_row(load(format!("{YAML}mode: scale"), PGM, true)), [true, true, false]);
    assert_eq!(
        top_row(load(format!("{YAML}mode: raw"), b"P2 3 2 255 0 100 255 0 0 0", true)),
        [false, true, false]
    );
    assert!(load(YAML, b"P2 1 1 255 254", false).unwrap().is_empty());
}

#[test]
fn the_origin_shifts_and_turns_the_map() {
    let map = load(YAML.replace("[0, 0, 0]", "[10, 20, 1.5707963267948966]"), PGM, true).unwrap();
    let [lo, hi] = map.bounds().unwrap();
    assert_abs_diff_eq!([lo, hi].as_flattened(), &[8.0, 20.0, 9.0, 21.0][..], epsilon = 1e-12);
}

#[test]
fn every_kind_of_image_gives_the_same_cells() {
    let grey = image::load_from_memory(PGM).unwrap();
    let mut images = vec![b"P2\n3 2\n1000\n0 800 999\n999 999 999\n".to_vec()];
    for image in [grey.to_rgb8().into(), grey.to_rgba8().into(), grey.to_luma16().into(), grey.clone()] {
        let mut png = std::io::Cursor::new(Vec::new());
        image::DynamicImage::write_to(&image, &mut png, image::ImageFormat::Png).unwrap();
        images.push(png.into_inner());
    }
    for image in images {
        assert_eq!(top_row(load(YAML, &image, false)), [true, true, false]);
        assert_eq!(top_row(load(YAML, &image, true)), [true, false, false]);
        assert!(load(YAML, &image[..image.len() * 2 / 3], true).unwrap_err().contains("cut off"));
    }
}

#[test]
fn colours_are_weighed_by_their_brightness_in_png_and_bmp() {
    // By Rec. 601, red has the grey 76, green 150 and yellow 226. Their plain means would be 85, 85 and 170.
    let colours = [[255, 0, 0], [0, 255, 0], [255, 255, 0], [255; 3], [255; 3], [255; 3]];
    let image = image::RgbImage::from_vec(3, 2, colours.concat()).unwrap();
    for format in [image::ImageFormat::Png, image::ImageFormat::Bmp] {
        let mut file = std::io::Cursor::new(Vec::new());
        image.write_to(&mut file, format).unwrap();
        assert_eq!(top_row(load(YAML, file.get_ref(), false)), [true, true, false]);
        assert_eq!(top_row(load(YAML, file.get_ref(), true)), [true, false, false]);
    }
}

#[test]
fn the_grey_of_unknown_ground_gets_a_warning_where_it_reads_as_free() {
    let warning = |yaml: &str, image, is_free| load_with_warning(yaml, image, is_free).unwrap().1;
    let loose = YAML.replace("0.196", "0.25");
    assert!(warning(&loose, PGM, false).unwrap().starts_with("17% of"));
    assert_eq!(warning(&loose, PGM, true), None);
    assert_eq!(warning(&loose, b"P2 2 1 255 0 254", false), None);
    assert_eq!(warning(YAML, PGM, false), None);
}

#[test]
fn the_yaml_file_may_be_saved_by_any_editor() {
    let utf16: Vec<u8> = format!("\u{feff}{YAML}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        YAML.replace('\n', "\r\n"),
        YAML.replace("0.65", "\"0.65\""),
        format!("\u{feff}# Büro\n---\n{YAML}\n\nrobot: other\n"),
    ];
    for yaml in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(top_row(load(yaml, PGM, false)), [true, true, false]);
    }
}

#[test]
fn bad_maps_are_refused_with_the_file_and_the_cause() {
    let edited = |from, to| load(YAML.replace(from, to), PGM, false);
    for (result, cause) in [
        (
            read_map(&Files::default(), Path::new("nowhere/map.yaml"), false).map(|read| read.0),
            "there is no such file",
        ),
        (edited("map.pgm", "other.pgm"), "other.pgm: there is no such file"),
        (edited("resolution: 1\n", ""), "resolution"),
        (edited("resolution: 1", "resolution: 0"), "`resolution` must be from"),
        (edited("resolution: 1", "resolution: 0,05"), "line 2"),
        (edited("resolution: 1", "resolution:\u{a0}1"), "line 2 has a non-breaking space"),
        (edited("[0, 0, 0]", "[0, 0, -nan]"), "must be finite"),
        (edited("[0, 0, 0]", "[0, 0]"), "must be [x, y, yaw]"),
        (edited("0.65", "65"), "from 0 to 1"),
        (edited("0.65", "0.1"), "is above `occupied_thresh`"),
        (
            load(format!("{YAML}free_thresh: 0.1"), PGM, false),
            "line 7 gives `free_thresh` for the second time",
        ),
        (load("", PGM, false), "the file is empty"),
        (load(YAML, b"hello", false), "map.pgm"),
        (load(YAML, &PGM[..PGM.len() - 1], false), "cut off"),
        (load(YAML, b"P5 100000 100000 255 ", false), "100000 x 100000 pixels, and the limits are"),
        (load(YAML, b"P5 0 0 255 ", false), "map.pgm"),
    ] {
        let error = result.unwrap_err();
        assert!(error.contains("map.yaml") && error.contains(cause), "{error}");
    }
}
