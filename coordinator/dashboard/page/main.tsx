import { render, type VNode } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import type { Overview, JobRow } from '../api.js';
import { linkTo, setRoute, useRoute } from './address.js';
import { keepInTouch } from './connection.js';
import { useApi, useWindowEvent } from './hooks.js';
import { ConnectionNotice } from './notices.js';
import { Choice, Empty, Problem } from './parts.js';
import { isSignedIn, refusal, send, signIn, signOut } from './session.js';
import { Job } from './job.js';
import { Workers } from './workers.js';

const THEME = 'sedfleet.theme';

const Brand = (): VNode => (
  <span class="brand">
    <img src="assets/page/icon.svg" alt="" />
    sedfleet
  </span>
);

function SignIn(): VNode {
  function submit(event: Event): void {
    event.preventDefault();
    const token = new FormData(event.currentTarget as HTMLFormElement).get('token') as string;
    void signIn(token);
  }
  return (
    <form class="card sign-in" onSubmit={submit}>
      <Brand />
      <label>
        The clients' token
        <input name="token" type="password" autocomplete="current-password" required autofocus />
      </label>
      <Problem>{refusal}</Problem>
      <button class="primary">Sign in</button>
      <span class="note">
        A coordinator's log says where its token is. Local commands print a link that signs you in.
      </span>
    </form>
  );
}

function ThemeChoice(): VNode {
  const [theme, setTheme] = useState(localStorage.getItem(THEME) ?? 'auto');
  function choose(chosen: string): void {
    localStorage.setItem(THEME, chosen);
    document.documentElement.dataset.theme = chosen;
    setTheme(chosen);
  }
  return <Choice label="Theme" options={['auto', 'light', 'dark']} value={theme} onChange={choose} />;
}

function JobList({ title, jobs, current }: { title: string; jobs: JobRow[]; current?: JobRow }) {
  return (
    <>
      {jobs.length > 0 && <h2>{title}</h2>}
      {jobs.map(({ id, name, state }) => (
        <a key={id} href={linkTo({ job: id })} aria-current={id === current?.id} title={`${name} is ${state}`}>
          <i class={`dot ${state}`} />
          <span>{name}</span>
        </a>
      ))}
    </>
  );
}

function Dashboard(): VNode {
  const route = useRoute();
  const { value, error } = useApi<Overview>('jobs', 'live');
  const jobs = value?.jobs ?? [];
  const onWorkers = route.job === 'workers';
  const job = jobs.find(({ id }) => id === route.job);
  useLayoutEffect(() => {
    const leaving = new AbortController();
    void keepInTouch(send, leaving.signal);
    return () => leaving.abort();
  }, []);
  useLayoutEffect(() => {
    document.title = job ? `${job.name} · sedfleet` : 'sedfleet';
    // A newer job must not take the place of what is being looked at.
    if (!route.job && jobs.length > 0) setRoute({ job: jobs[0].id });
  });
  return (
    <>
      <aside>
        <Brand />
        <nav>
          <JobList title="Sweeps" jobs={jobs.filter(({ kind }) => kind === 'sweep')} current={job} />
          <JobList title="Runs" jobs={jobs.filter(({ kind }) => kind === 'run')} current={job} />
          <h2>Fleet</h2>
          <a href={linkTo({ job: 'workers' })} aria-current={onWorkers}>
            <i class="dot fleet" />
            <span>Workers</span>
          </a>
        </nav>
        <ThemeChoice />
        <button class="quiet" onClick={signOut}>
          Sign out
        </button>
      </aside>
      <main>
        <ConnectionNotice />
        <Problem>{refusal && `The link's token was refused, but you were signed in already. ${refusal}`}</Problem>
        <Problem>{error}</Problem>
        {onWorkers && <Workers jobs={jobs} />}
        {job && <Job key={job.id} job={job} route={route} />}
        {value && !job && !onWorkers && (
          <Empty>
            {route.job
              ? `This dashboard has no run or sweep with the id “${route.job}”. The link may be for another folder or coordinator.`
              : 'Nothing has been submitted yet.'}
          </Empty>
        )}
      </main>
    </>
  );
}

function Page(): VNode | null {
  useWindowEvent('session');
  // Another tab has signed in or out.
  useWindowEvent('storage');
  const { token } = useRoute();
  useEffect(() => {
    // Replaced, so that the back button does not lead to it.
    if (token !== undefined) void signIn(token).then(() => setRoute({ token: undefined }));
  }, [token]);
  if (token !== undefined) return null;
  return isSignedIn() ? <Dashboard /> : <SignIn />;
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? 'auto';
render(<Page />, document.body);
