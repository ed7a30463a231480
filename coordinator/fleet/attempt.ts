import { randomUUID } from 'node:crypto';
import { bytesOf } from '../../shared/bytes.js';
import type { Placement } from '../scheduler/place.js';
import type { Attempt, Member, Pending } from './members.js';
import { FIRST_TASK_SECONDS } from './work.js';

/** Sends a worker its task, with only the vectors that its slot does not hold. */
export function beginAttempt({
  work,
  worker: member,
  slot: index,
  rehearsal,
  reason,
}: Placement<Member, Pending>): Attempt {
  const slot = member.slots[index];
  const cold = !slot.programs.has(work.program);
  const assignment = work.source.assignment(cold);
  if (slot.stage !== work.stage) slot.holds = {};
  slot.stage = work.stage;
  const changed = Object.entries(assignment.vectors).filter(([name, vector]) => slot.holds[name] !== vector);
  Object.assign(slot.holds, assignment.vectors);
  const startedAt = performance.now();
  const attempt: Attempt = {
    id: randomUUID(),
    member,
    slot,
    work,
    assignment,
    rehearsal,
    reason,
    cold,
    startedAt,
    abandoned: false,
    overdueAt: startedAt + 1000 * (2 + 4 * (assignment.expectedSeconds + (cold ? FIRST_TASK_SECONDS : 0))),
    busyTimeAtStart: member.busyTime(startedAt),
  };
  slot.attempt = attempt;
  if (!rehearsal) work.attempts.push(attempt);
  const vectors = Object.fromEntries(changed.map(([name, vector]) => [name, bytesOf(vector)]));
  const job = JSON.stringify(work.source.origin.job);
  member.send({ task: { ...assignment.task, id: attempt.id, job, vectors, slot: index, program: work.program } });
  return attempt;
}
