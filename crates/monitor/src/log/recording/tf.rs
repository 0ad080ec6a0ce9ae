//! Poses such as `tf("map", "base_link")`, composed of the latest transform of each frame on `/tf` and `/tf_static`.

use std::collections::VecDeque;
use std::sync::Arc;

use indexmap::IndexMap;
use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion};

use super::schema::Schema;
use super::{Message, cdr, two_runs};
use crate::log::givers::Givers;
use crate::log::{Loss, NameId, Names, Record, Wanted};
use crate::{Time, Value};

const SECOND: i128 = 1_000_000_000;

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

pub(super) fn is_static(topic: &str) -> bool {
    topic.ends_with("/tf_static")
}

/// One transform of a message.
pub(super) struct Transform {
    pub stamp: i64,
    parent: Arc<str>,
    pub child: Arc<str>,
    pose: Isometry3<f64>,
}

/// Decodes messages of transforms.
#[derive(Default)]
pub(super) struct Decoder {
    /// The names of the fields of a message, apart from those that formulas read.
    names: Names,
    values: Vec<(NameId, Value)>,
}

impl Decoder {
    pub(super) fn decode(&mut self, schema: &Schema, message: &[u8]) -> Result<Vec<Transform>, String> {
        const NUMBERS: [&str; 9] = [
            "header.stamp.sec",
            "header.stamp.nanosec",
            "transform.translation.x",
            "transform.translation.y",
            "transform.translation.z",
            "transform.rotation.x",
            "transform.rotation.y",
            "transform.rotation.z",
            "transform.rotation.w",
        ];
        self.values.clear();
        let root = self.names.child(None, "tf", b"tf", &|_| true)?;
        cdr::decode(schema, message, root, &mut self.names, &|_| true, &mut self.values)?;
        let (mut frames, mut numbers, mut transforms) = ([None, None], [f64::NAN; 9], Vec::new());
        for (id, value) in self.values.drain(..) {
            match (self.names.name(id).rsplit_once("].").map_or("", |parts| parts.1), value) {
                ("header.frame_id", Value::Text(name)) => frames[0] = Some(name),
                ("child_frame_id", Value::Text(name)) => frames[1] = Some(name),
                (field, Value::Number(number)) => {
                    let Some(index) = NUMBERS.iter().position(|known| *known == field) else { continue };
                    numbers[index] = number;
                    if index == NUMBERS.len() - 1
                        && let [Some(parent), Some(child)] = std::mem::take(&mut frames)
                    {
                        let [seconds, nanoseconds, x, y, z, i, j, k, w] = numbers;
                        let rotation = UnitQuaternion::from_quaternion(Quaternion::new(w, i, j, k));
                        let pose = Isometry3::from_parts(Translation3::new(x, y, z), rotation);
                        let stamp =
                            (seconds as i64).saturating_mul(SECOND as i64).saturating_add(nanoseconds as i64);
                        transforms.push(Transform { stamp, parent, child, pose });
                    }
                }
                _ => {}
            }
        }
        Ok(transforms)
    }
}

/// A frame's parent, and its pose in that.
type Link = (usize, Isometry3<f64>);

#[derive(Default)]
struct Frame {
    link: Option<Link>,
    /// Whether that has been given since the poses were last worked out, and whether on `/tf_static`.
    is_new: bool,
    is_static: bool,
    /// Its first link and when that will come, if that has been looked up.
    upcoming: Option<(Time, Link)>,
    /// When it was first given and as what, and the most that it has moved since, in metres and radians added up.
    first: Option<(Time, Isometry3<f64>)>,
    moved: f64,
    /// The recordings that have given it, and two that have taken turns at that.
    givers: Givers,
    rivals: Option<[usize; 2]>,
}

impl Frame {
    /// Its link, or else the first that it will have by a time.
    fn link_by(&self, time: Time) -> Option<Link> {
        self.link.or(self.upcoming.filter(|upcoming| upcoming.0 <= time).map(|upcoming| upcoming.1))
    }
}

/// A transform that has not been applied yet.
struct Update {
    child: usize,
    link: Link,
    is_static: bool,
    origin: usize,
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
    decoder: Decoder,
    updates: VecDeque<Update>,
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

    /// Whether transforms are left for another record.
    pub(super) fn has_more(&self) -> bool {
        !self.updates.is_empty()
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

    fn decode(
        &mut self,
        topic: &str,
        message: &Message,
        schema: &Schema,
        data: &[u8],
    ) -> Result<Vec<Update>, String> {
        let (namespace, origin) = (namespace(topic).unwrap_or_default(), message.origin as usize);
        let transforms = self.decoder.decode(schema, data)?.into_iter();
        let updates =
            transforms.filter(|own| message.only.is_none_or(|stamp| stamp == own.stamp)).map(|own| {
                let [parent, child] = [&own.parent, &own.child].map(|name| self.frame(namespace, name));
                Update { child, link: (parent, own.pose), is_static: is_static(topic), origin }
            });
        Ok(updates.collect())
    }

    /// Takes the transforms of a message, whose bytes are `data`.
    pub(super) fn take(
        &mut self,
        topic: &str,
        message: &Message,
        schema: &Schema,
        data: &[u8],
    ) -> Result<(), String> {
        self.decode(topic, message, schema, data).map(|updates| self.updates.extend(updates))
    }

    /// Looks at a message that is still to come.
    pub(super) fn preview(
        &mut self,
        topic: &str,
        message: &Message,
        schema: &Schema,
        data: &[u8],
    ) -> Result<(), String> {
        for Update { child, link, is_static, .. } in self.decode(topic, message, schema, data)? {
            let frame = &mut self.frames[child];
            if is_static {
                (frame.link, frame.is_static) = (frame.link.or(Some(link)), true);
            } else {
                frame.upcoming.get_or_insert((Time::from_nanos(message.time), link));
            }
        }
        Ok(())
    }

    /// Whether every pose can be composed of the transforms that have been looked at.
    pub(super) fn foresees_all(&self) -> bool {
        self.poses.iter().all(|pose| self.chains(pose, Time::LAST).is_some())
    }

    /// Applies the transforms that have been taken, up to the first that would hide another of the same frame.
    fn apply(&mut self, time: Time) {
        while self.updates.front().is_some_and(|next| !self.frames[next.child].is_new)
            && let Some(Update { child, link, is_static, origin }) = self.updates.pop_front()
        {
            let frame = &mut self.frames[child];
            let step = frame.first.get_or_insert((time, link.1)).1.inv_mul(&link.1);
            frame.moved = frame.moved.max(step.translation.vector.norm() + step.rotation.angle());
            (frame.link, frame.is_new, frame.is_static) = (Some(link), true, is_static);
            if !is_static && let Some(other) = frame.givers.take_turn(origin) {
                frame.rivals = Some([origin, other]);
            }
        }
    }

    /// A frame and those above it, up to the root of its tree. It is empty if they lead in a circle.
    fn ancestry(&self, frame: usize, by: Time) -> Vec<usize> {
        let up = |&frame: &usize| self.frames[frame].link_by(by).map(|link| link.0);
        let chain: Vec<_> = std::iter::successors(Some(frame), up).take(DEEPEST).collect();
        if chain.len() == DEEPEST { Vec::new() } else { chain }
    }

    /// The frames from each end of a pose up to their common ancestor, by the transforms that come by a time.
    fn chains(&self, pose: &Pose, by: Time) -> Option<[Vec<usize>; 2]> {
        let index = |name: &String| self.frames.get_index_of(&(pose.namespace.clone(), name.clone()));
        let [mut outer, mut inner] =
            [index(&pose.frames[0])?, index(&pose.frames[1])?].map(|frame| self.ancestry(frame, by));
        (outer.last()? == inner.last()?).then_some(())?;
        while !outer.is_empty() && outer.last() == inner.last() {
            outer.pop();
            inner.pop();
        }
        Some([outer, inner])
    }

    /// The pose of the second frame in the first, and the frames whose transforms it is made of.
    ///
    /// A localiser begins a little after the odometry, so its first transform holds for the second before it. The moving
    /// frame that is nearest to each end, which is the robot's own, must have come.
    fn compose(&self, pose: &Pose, now: Time) -> Option<(Isometry3<f64>, Vec<usize>)> {
        let by = Time(now.0 + SECOND);
        let in_ancestor = |chain: &[usize]| {
            let frames = || chain.iter().map(|&frame| &self.frames[frame]);
            let has_come = frames().find(|frame| !frame.is_static).is_none_or(|frame| frame.link.is_some());
            let links = frames().rev().filter_map(|frame| frame.link_by(by));
            has_come.then(|| links.fold(Isometry3::identity(), |pose, link| pose * link.1))
        };
        let [outer, inner] = self.chains(pose, by)?;
        Some((in_ancestor(&outer)?.inv_mul(&in_ancestor(&inner)?), [outer, inner].concat()))
    }

    /// The loss of the transforms that came before a pose was known, if they show that the robot moved. A tenth of a
    /// metre within a second is let pass, since topics never begin at quite the same time.
    fn passed_over(&self, pose: &str, chain: &[usize], now: Time) -> Option<Loss> {
        chain.iter().find_map(|&frame| {
            let (Frame { first, moved, .. }, name) =
                (&self.frames[frame], &self.frames.get_index(frame)?.0.1);
            let since = first.as_ref()?.0;
            (since < now && *moved > if now.0 - since.0 <= SECOND { 0.1 } else { 0.01 }).then(|| {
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
        files: &[String],
    ) -> Result<(), String> {
        if self.updates.is_empty() {
            return Ok(());
        }
        self.frames.values_mut().for_each(|frame| frame.is_new = false);
        self.apply(record.time);
        for index in 0..self.poses.len() {
            let (composed, was_known) =
                (self.compose(&self.poses[index], record.time), self.poses[index].is_known);
            self.poses[index].is_known = composed.is_some();
            let numbers = match composed {
                Some((pose, chain)) if !was_known || chain.iter().any(|&frame| self.frames[frame].is_new) => {
                    for ((_, name), frame) in chain.iter().filter_map(|&frame| self.frames.get_index(frame)) {
                        frame.rivals.map_or(Ok(()), |both| {
                            Err(two_runs(files, both, &format!("the frame `{name}`")))
                        })?;
                    }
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
            Some(frame) if namespaces.len() > 1 => {
                let own = format!("/{}/tf", pose.namespace).replace("//", "/");
                format!(
                    "no transform on {own} or {own}_static has the frame `{frame}`, and other namespaces are not searched; \
                     the frames there are {}",
                    known[..known.len().min(30)].join(", ")
                )
            }
            Some(frame) => format!(
                "no transform has the frame `{frame}`; the frames are {}",
                known[..known.len().min(30)].join(", ")
            ),
            None => format!("no chain of transforms joins `{outer}` and `{inner}`; was /tf_static recorded?"),
        })
    }
}
