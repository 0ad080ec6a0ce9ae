//! Poses such as `tf("map", "base_link")`, composed of the latest transform of each frame on `/tf` and `/tf_static`.

use indexmap::IndexMap;
use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion};

use super::cdr;
use super::schema::Schema;
use crate::log::{Loss, NameId, Names, Record, Wanted};
use crate::{Time, Value};

/// The fields of a pose.
const PARTS: [&str; 6] = ["x", "y", "z", "heading", "pitch", "roll"];

/// The longest chain of frames.
const DEEPEST: usize = 1000;

/// The arguments in a name such as `tf("map", "base_link").x` or `tf[map, base_link].x`: two frames, and perhaps the
/// namespace of their topics.
pub(crate) fn frames(name: &str) -> Option<Vec<&str>> {
    let inside = name.strip_prefix("tf")?.strip_prefix(['(', '['])?.split([')', ']']).next()?;
    let arguments: Vec<_> =
        inside.split(',').map(|argument| argument.trim().trim_matches(['"', '\''])).collect();
    (2..=3).contains(&arguments.len()).then_some(arguments)
}

/// The namespace of a topic that carries transforms, without slashes around it.
pub(super) fn namespace(topic: &str) -> Option<&str> {
    topic
        .strip_suffix("/tf")
        .or(topic.strip_suffix("/tf_static"))
        .map(|namespace| namespace.trim_matches('/'))
}

#[derive(Default)]
struct Frame {
    /// Its parent, and its pose in that.
    parent: Option<(usize, Isometry3<f64>)>,
    /// Whether that has been given since the poses were last worked out.
    is_new: bool,
    /// When it was first given and as what, and the most that it has moved since, in metres and radians added up.
    first: Option<(Time, Isometry3<f64>)>,
    moved: f64,
}

struct Pose {
    /// As it was asked for, such as `tf("map", "base_link")`.
    name: String,
    namespace: String,
    frames: [String; 2],
    is_known: bool,
}

#[derive(Default)]
pub(super) struct Transforms {
    /// By namespace and name.
    frames: IndexMap<(String, String), Frame>,
    poses: Vec<Pose>,
    /// The names of the fields of a message, apart from those that formulas read.
    names: Names,
    values: Vec<(NameId, Value)>,
    has_news: bool,
}

impl Transforms {
    /// Adds the pose that a field is a part of, if it is. `namespaces` are those in which the recording has transforms.
    pub(super) fn ask(&mut self, field: &str, namespaces: &[&str]) {
        let Some(arguments) = frames(field) else { return };
        let name = format!(
            "tf({})",
            arguments.iter().map(|word| format!("\"{word}\"")).collect::<Vec<_>>().join(", ")
        );
        let namespace = match (arguments.get(2), namespaces) {
            (Some(given), _) => given.trim_matches('/'),
            (None, [only]) => only,
            (None, _) => "",
        };
        if self.poses.iter().all(|pose| pose.name != name) {
            // ROS 1 allows a slash before the name of a frame, and ignores it.
            let frames = [0, 1].map(|index| arguments[index].trim_start_matches('/').to_owned());
            self.poses.push(Pose { name, namespace: namespace.into(), frames, is_known: false });
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.poses.is_empty()
    }

    pub(super) fn reads(&self, topic: &str) -> bool {
        namespace(topic).is_some_and(|namespace| self.poses.iter().any(|pose| pose.namespace == namespace))
    }

    fn frame(&mut self, namespace: &str, name: &str) -> usize {
        let entry = self.frames.entry((namespace.into(), name.trim_start_matches('/').into()));
        let index = entry.index();
        entry.or_default();
        index
    }

    /// Takes the transforms of a message.
    pub(super) fn take(
        &mut self,
        topic: &str,
        time: Time,
        schema: &Schema,
        message: &[u8],
    ) -> Result<(), String> {
        const NUMBERS: [&str; 7] = [
            "translation.x",
            "translation.y",
            "translation.z",
            "rotation.x",
            "rotation.y",
            "rotation.z",
            "rotation.w",
        ];
        let (namespace, mut values) =
            (namespace(topic).unwrap_or_default(), std::mem::take(&mut self.values));
        let root = self.names.child(None, "tf", b"tf", &|_| true)?;
        cdr::decode(schema, message, root, &mut self.names, &|_| true, &mut values)?;
        let (mut frames, mut numbers) = ([None, None], [f64::NAN; 7]);
        for (id, value) in values.drain(..) {
            match (self.names.name(id).rsplit_once("].").map_or("", |parts| parts.1), value) {
                ("header.frame_id", Value::Text(name)) => frames[0] = Some(self.frame(namespace, &name)),
                ("child_frame_id", Value::Text(name)) => frames[1] = Some(self.frame(namespace, &name)),
                (field, Value::Number(number)) => {
                    let field = field.strip_prefix("transform.").unwrap_or_default();
                    let Some(index) = NUMBERS.iter().position(|known| *known == field) else { continue };
                    numbers[index] = number;
                    if index == NUMBERS.len() - 1
                        && let [Some(parent), Some(child)] = std::mem::take(&mut frames)
                    {
                        let [x, y, z, i, j, k, w] = numbers;
                        let rotation = UnitQuaternion::from_quaternion(Quaternion::new(w, i, j, k));
                        let pose = Isometry3::from_parts(Translation3::new(x, y, z), rotation);
                        let frame = &mut self.frames[child];
                        let step = frame.first.get_or_insert((time, pose)).1.inv_mul(&pose);
                        frame.moved = frame.moved.max(step.translation.vector.norm() + step.rotation.angle());
                        (frame.parent, frame.is_new, self.has_news) = (Some((parent, pose)), true, true);
                    }
                }
                _ => {}
            }
        }
        self.values = values;
        Ok(())
    }

    /// A frame and those above it, up to the root of its tree. It is empty if they lead in a circle.
    fn ancestry(&self, frame: usize) -> Vec<usize> {
        let up = |&frame: &usize| self.frames[frame].parent.map(|parent| parent.0);
        let chain: Vec<_> = std::iter::successors(Some(frame), up).take(DEEPEST).collect();
        if chain.len() == DEEPEST { Vec::new() } else { chain }
    }

    /// The pose of the second frame in the first, and the frames whose transforms it is made of.
    fn compose(&self, pose: &Pose) -> Option<(Isometry3<f64>, Vec<usize>)> {
        let index = |name: &String| self.frames.get_index_of(&(pose.namespace.clone(), name.clone()));
        let [mut outer, mut inner] =
            [index(&pose.frames[0])?, index(&pose.frames[1])?].map(|frame| self.ancestry(frame));
        (outer.last()? == inner.last()?).then_some(())?;
        while !outer.is_empty() && outer.last() == inner.last() {
            outer.pop();
            inner.pop();
        }
        let in_ancestor = |chain: &[usize]| {
            let transforms = chain.iter().rev().filter_map(|&frame| self.frames[frame].parent);
            transforms.fold(Isometry3::identity(), |pose, (_, transform)| pose * transform)
        };
        Some((in_ancestor(&outer).inv_mul(&in_ancestor(&inner)), [outer, inner].concat()))
    }

    /// The loss of the transforms that came before the last of a pose's `chain`, if they show that the robot moved. Half a
    /// metre within a second is let pass, since topics never begin at quite the same time.
    fn passed_over(&self, pose: &str, chain: &[usize], now: Time) -> Option<Loss> {
        chain.iter().find_map(|&frame| {
            let (Frame { first, moved, .. }, name) =
                (&self.frames[frame], &self.frames.get_index(frame)?.0.1);
            let since = first.as_ref()?.0;
            (since < now && *moved > if now.0 - since.0 <= 1_000_000_000 { 0.5 } else { 0.01 }).then(|| {
                let cause = format!(
                    "`{name}` moves from {since} on, but the transforms give {pose} only from {now} on"
                );
                Loss { fields: Some(vec![pose.into()]), ..Loss::new(since, now, cause) }
            })
        })
    }

    /// Appends the fields of each pose that the transforms since the last call have changed.
    pub(super) fn give(
        &mut self,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
        losses: &mut Vec<Loss>,
    ) -> Result<(), String> {
        if !std::mem::take(&mut self.has_news) {
            return Ok(());
        }
        for index in 0..self.poses.len() {
            let (composed, was_known) = (self.compose(&self.poses[index]), self.poses[index].is_known);
            self.poses[index].is_known = composed.is_some();
            let numbers = match composed {
                Some((pose, chain)) if !was_known || chain.iter().any(|&frame| self.frames[frame].is_new) => {
                    if !was_known {
                        losses.extend(self.passed_over(&self.poses[index].name, &chain, record.time));
                    }
                    let ([x, y, z], (roll, pitch, heading)) =
                        (pose.translation.vector.into(), pose.rotation.euler_angles());
                    // A transform whose quaternion is all zeros has no rotation, and one must not be made up for it.
                    let [heading, pitch, roll] =
                        if pose.rotation.w.is_nan() { [f64::NAN; 3] } else { [heading, pitch, roll] };
                    [x, y, z, heading, pitch, roll]
                }
                None if was_known => [f64::NAN; 6],
                _ => continue,
            };
            let name = &self.poses[index].name;
            let pose = names.child(None, name, name.as_bytes(), wanted)?;
            for (part, number) in PARTS.into_iter().zip(numbers) {
                record
                    .values
                    .push((names.child(Some(pose), part, part.as_bytes(), wanted)?, Value::Number(number)));
            }
        }
        self.frames.values_mut().for_each(|frame| frame.is_new = false);
        Ok(())
    }

    /// Why a pose has no value, if this field is a part of one that has none.
    pub(super) fn why_absent(&self, field: &str, namespaces: &[&str]) -> Option<String> {
        let arguments = frames(field)?;
        let pose = self.poses.iter().find(|pose| frames(&pose.name).as_ref() == Some(&arguments))?;
        let known: Vec<_> =
            self.frames.keys().filter(|key| key.0 == pose.namespace).map(|key| key.1.as_str()).collect();
        let [outer, inner] = &pose.frames;
        Some(match pose.frames.iter().find(|frame| !known.contains(&frame.as_str())) {
            _ if pose.is_known => format!("a pose has {}", PARTS.join(", ")),
            _ if namespaces.is_empty() => "the recording has neither /tf nor /tf_static".into(),
            _ if !namespaces.contains(&pose.namespace.as_str()) => format!(
                "its transforms are under /{}: name one, as in tf(\"{outer}\", \"{inner}\", \"/{}\")",
                namespaces.join(" and /"),
                namespaces[0]
            ),
            Some(frame) => format!(
                "no transform has the frame `{frame}`; the frames are {}",
                known[..known.len().min(30)].join(", ")
            ),
            None => format!("no chain of transforms joins `{outer}` and `{inner}`; was /tf_static recorded?"),
        })
    }
}
