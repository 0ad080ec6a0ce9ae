//! What the `metadata.yaml` of a ROS 2 bag says of its parts.

use std::path::Path;

use serde::Deserialize;
use vipars_load::files;

use super::parts::stem;

const LARGEST: usize = 64 << 20;

#[derive(Deserialize)]
struct Document {
    rosbag2_bagfile_information: Metadata,
}

#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    relative_file_paths: Vec<String>,
    #[serde(default)]
    pub message_count: u64,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    path: String,
    #[serde(default)]
    message_count: u64,
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether two paths name the same part, whatever their folders and their compression.
pub(super) fn is_same_part(one: &str, other: &str) -> bool {
    stem(file_name(one)).is_some_and(|one| Some(one) == stem(file_name(other)))
}

impl Metadata {
    /// It lists nothing if the folder has no metadata that can be read, as when the recorder was killed.
    pub(super) fn read(folder: &Path) -> Self {
        let text = files::read(&folder.join("metadata.yaml"), LARGEST).map(|bytes| files::decode(&bytes));
        let document = text.ok().and_then(|text| serde_saphyr::from_str::<Document>(&text).ok());
        document.map(|document| document.rosbag2_bagfile_information).unwrap_or_default()
    }

    /// The names of the parts, in their order.
    pub(super) fn parts(&self) -> impl Iterator<Item = &str> {
        self.relative_file_paths.iter().map(|path| file_name(path))
    }

    /// How many messages a part has. The counts of the parts are believed only if they add up to that of the whole.
    pub(super) fn count(&self, part: &str) -> Option<u64> {
        let sum = self.files.iter().fold(0_u64, |sum, file| sum.saturating_add(file.message_count));
        let own = self.files.iter().find(|file| is_same_part(&file.path, part));
        own.filter(|_| sum == self.message_count).map(|file| file.message_count)
    }
}
