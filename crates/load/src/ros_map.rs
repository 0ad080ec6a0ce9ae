//! Reads the YAML file and the image of a ROS `map_server` map into cells.

#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Limits};
use serde::Deserialize;
use vipars_base::format::{exact as number, significant};
use vipars_navigation::Occupancy;
use vipars_space::{Cells, Frame, Shape};

use crate::files;
use crate::files::Files;

const UNKNOWN: u8 = Occupancy::UNKNOWN;
const MAX_YAML_BYTES: usize = 1 << 20;
const MAX_IMAGE_BYTES: usize = 256 << 20;
const MAX_SIDE: u32 = 32_768;
const MAX_CELLS: u64 = 100_000_000;
/// The grey, of 255, in which ROS saves ground that nobody has seen.
const UNKNOWN_GREY: usize = 205;

#[derive(Deserialize)]
struct Description {
    image: PathBuf,
    resolution: Resolution,
    origin: Origin,
    negate: Negate,
    occupied_thresh: Threshold,
    free_thresh: Threshold,
    mode: Option<Mode>,
}

/// It may be in quotes, as ROS allows.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Number(f64);

impl TryFrom<String> for Number {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.trim().parse().map(Self).map_err(|_| format!("expected a number such as 0.05, not `{text}`"))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Number")]
struct Resolution(f64);

impl TryFrom<Number> for Resolution {
    type Error = String;
    fn try_from(Number(value): Number) -> Result<Self, String> {
        let error = || format!("`resolution` must be from 0.0001 to 10000 m a pixel, not {}", number(value));
        (1e-4..=1e4).contains(&value).then_some(Self(value)).ok_or_else(error)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<Number>")]
struct Origin([f64; 3]);

impl TryFrom<Vec<Number>> for Origin {
    type Error = String;
    fn try_from(numbers: Vec<Number>) -> Result<Self, String> {
        let values: Vec<f64> = numbers.iter().map(|number| number.0).collect();
        match values[..] {
            [x, y, yaw] if values.iter().all(|value| value.abs() <= 1e8) => Ok(Self([x, y, yaw])),
            [_, _, _] => {
                Err(format!("the numbers of `origin` must be finite and at most 1e8, not {values:?}"))
            }
            _ => Err(format!("`origin` must be [x, y, yaw], but has {} numbers", values.len())),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Negate(bool);

impl TryFrom<String> for Negate {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "0" | "0.0" | "false" | "no" | "off" => Ok(Self(false)),
            "1" | "1.0" | "true" | "yes" | "on" => Ok(Self(true)),
            _ => Err(format!("`negate` must be 0, 1, true or false, not `{text}`")),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Number")]
struct Threshold(f64);

impl TryFrom<Number> for Threshold {
    type Error = String;
    fn try_from(Number(value): Number) -> Result<Self, String> {
        let error = || format!("a threshold must be from 0 to 1, not {}", number(value));
        (0.0..=1.0).contains(&value).then_some(Self(value)).ok_or_else(error)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
enum Mode {
    Trinary,
    Scale,
    Raw,
}

impl TryFrom<String> for Mode {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "trinary" => Ok(Self::Trinary),
            "scale" => Ok(Self::Scale),
            "raw" => Ok(Self::Raw),
            _ => Err(format!("`mode` must be trinary, scale or raw, not `{text}`")),
        }
    }
}

impl Description {
    /// The occupancy of an opaque pixel of this grey, where `white` is the lightest.
    fn occupancy(&self, grey: usize, white: usize) -> u8 {
        let share = if self.negate.0 { grey } else { white - grey } as f64 / white as f64;
        let (free, occupied) = (self.free_thresh.0, self.occupied_thresh.0);
        match self.mode.unwrap_or(Mode::Trinary) {
            Mode::Raw => {
                Some((255 * grey + white / 2) / white).filter(|&it| it <= 100).map_or(UNKNOWN, |it| it as u8)
            }
            _ if share >= occupied => 100,
            _ if share <= free => 0,
            Mode::Scale => (100.0 * (share - free) / (occupied - free)).round().max(1.0) as u8,
            Mode::Trinary => UNKNOWN,
        }
    }

    /// The cells of an image whose samples run from 0 to `white`, and how many of them have the grey of unknown ground.
    fn cells<T: Copy + Into<usize>>(
        &self,
        samples: &[T],
        [width, height]: [usize; 2],
        white: T,
    ) -> (Vec<u8>, usize) {
        let (channels, white) = (samples.len() / (width * height), white.into());
        let by_grey: Vec<_> = (0..=white).map(|grey| self.occupancy(grey, white)).collect();
        let (mut cells, mut greys) = (Vec::with_capacity(width * height), 0);
        for pixel in samples.chunks(width * channels).rev().flat_map(|row| row.chunks(channels)) {
            let (colours, alpha) = pixel.split_at(if channels < 3 { 1 } else { 3 });
            // Nav2 weighs the colours by their brightness, as Rec. 601 has it.
            let grey = match *colours {
                [red, green, blue] => (306 * red.into() + 601 * green.into() + 117 * blue.into()) >> 10,
                _ => colours[0].into(),
            };
            let is_opaque = alpha.first().is_none_or(|&alpha| alpha.into() == white);
            greys += usize::from(is_opaque && grey * 255 == UNKNOWN_GREY * white);
            cells.push(if is_opaque { by_grey[grey] } else { UNKNOWN });
        }
        (cells, greys)
    }
}

/// A map as ROS's `map_server` reads it.
pub(crate) struct RosMap {
    /// Its cells.
    pub occupancy: Occupancy,
    /// By how much it is turned about its origin.
    yaw: f64,
    /// Says so if ground that nobody has seen reads as free.
    warning: Option<String>,
}

impl RosMap {
    /// Reads the map that `yaml` describes. An error names the file, the place and the cause.
    pub fn read(files: &Files, yaml: &Path) -> Result<Self, String> {
        let description = describe(files, yaml)?;
        let path = yaml.parent().unwrap_or(Path::new("")).join(&description.image);
        let image = decode(files, &path).map_err(|cause| {
            format!("{}: cannot read the image {}: {cause}", yaml.display(), path.display())
        })?;
        let size @ [width, height] = [image.width() as usize, image.height() as usize];
        let (cells, greys) = match image.as_flat_samples_u16() {
            Some(deep) => description.cells(deep.samples, size, u16::MAX),
            None => description.cells(image.as_bytes(), size, u8::MAX),
        };
        let is_trinary = matches!(description.mode, None | Some(Mode::Trinary));
        let warning = (greys > 0 && is_trinary && description.occupancy(UNKNOWN_GREY, 255) == 0).then(|| {
            format!(
                "{}% of {} has the grey {UNKNOWN_GREY} of unknown ground, which reads as free under its `free_thresh` \
                 of {}; with 0.196 it stays unknown",
                significant(100.0 * greys as f64 / cells.len() as f64, 2),
                yaml.display(),
                description.free_thresh.0,
            )
        });
        let ([x, y, yaw], resolution) = (description.origin.0, description.resolution.0);
        Ok(Self { occupancy: Occupancy { width, height, resolution, origin: [x, y], cells }, yaw, warning })
    }

    /// The cells that are not free.
    fn region(&self, unknown_is_free: bool) -> Result<Shape, String> {
        let Occupancy { width, height, resolution, origin, ref cells } = self.occupancy;
        let filled =
            cells.iter().map(|&cell| if cell == UNKNOWN { !unknown_is_free } else { cell > 0 }).collect();
        // The system's sine may differ in its last bit from one machine to the next.
        let axis = [libm::cos(self.yaw), libm::sin(self.yaw)];
        Shape::from_cells(&Cells { width, height, filled }, Frame { origin, axis, resolution })
    }
}

/// The cells that are not free in the map that `yaml` describes, and a warning if the map may not say what was meant.
pub fn read_map(
    files: &Files,
    yaml: &Path,
    unknown_is_free: bool,
) -> Result<(Shape, Option<String>), String> {
    let map = RosMap::read(files, yaml)?;
    let region = map.region(unknown_is_free).map_err(|cause| format!("{}: {cause}", yaml.display()))?;
    Ok((region, map.warning.filter(|_| !unknown_is_free)))
}

/// Checks that a file describes a map, without reading its image.
pub(crate) fn check_description(files: &Files, yaml: &Path) -> Result<(), String> {
    describe(files, yaml).map(drop)
}

/// The bytes of a plain file. Anything else might never end, or never open.
fn contents(files: &Files, path: &Path, limit: usize) -> Result<Vec<u8>, String> {
    if std::fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err("it is not a file".into());
    }
    match files.read(path, limit) {
        Ok(bytes) if bytes.is_empty() => Err("the file is empty".into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err("there is no such file".into()),
        result => result.map_err(|error| error.to_string()),
    }
}

fn describe(files: &Files, yaml: &Path) -> Result<Description, String> {
    let name = yaml.display();
    let unreadable = |cause: String| format!("cannot read the map {name}: {cause}");
    if image::ImageFormat::from_path(yaml).is_ok() {
        return Err(unreadable("it is an image; give the YAML file that describes it".into()));
    }
    let text = files::decode(&contents(files, yaml, MAX_YAML_BYTES).map_err(unreadable)?);
    let description: Description = serde_saphyr::from_str(&text).map_err(|error| {
        if let serde_saphyr::Error::DuplicateMappingKey { key, location } = error.without_snippet() {
            let key = key.as_ref().map_or("a key".into(), |key| format!("`{key}`"));
            return format!("{name}: line {} gives {key} for the second time", location.line());
        }
        // Text that is pasted from a web page has these, and nobody can see them.
        let line = text.lines().position(|line| line.contains('\u{a0}'));
        let hint = line.map(|index| format!("; line {} has a non-breaking space", index + 1));
        format!("{name}: {}{}", error.without_snippet(), hint.unwrap_or_default())
    })?;
    let (free, occupied) = (description.free_thresh.0, description.occupied_thresh.0);
    if free > occupied {
        return Err(format!("{name}: `free_thresh`, {free}, is above `occupied_thresh`, {occupied}"));
    }
    Ok(description)
}

fn decode(files: &Files, path: &Path) -> Result<DynamicImage, String> {
    let file = io::Cursor::new(contents(files, path, MAX_IMAGE_BYTES)?);
    let mut reader = ImageReader::new(file).with_guessed_format().map_err(|error| error.to_string())?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(8 * MAX_CELLS);
    reader.limits(limits);
    let decoder = reader.into_decoder().map_err(explain)?;
    let (width, height) = decoder.dimensions();
    if width == 0 || height == 0 {
        return Err(format!("it has no pixels ({width} x {height})"));
    }
    if width.max(height) > MAX_SIDE || u64::from(width) * u64::from(height) > MAX_CELLS {
        return Err(format!(
            "it has {width} x {height} pixels, and the limits are {MAX_SIDE} a side and {MAX_CELLS} in all"
        ));
    }
    DynamicImage::from_decoder(decoder)
        .map_err(|error| format!("{} ({width} x {height} pixels)", explain(error)))
}

fn explain(error: ImageError) -> String {
    match error {
        ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            "the file is cut off".into()
        }
        ImageError::Unsupported(error)
            if matches!(error.kind(), image::error::UnsupportedErrorKind::Format(_)) =>
        {
            "it is no PGM, PNG or BMP file".into()
        }
        error => format!("the file is cut off or ill-formed: {error}"),
    }
}
