// A made-up class of students, the same on every visit.

const ROWS = 240;

export const EXAMPLE_OPTIONS = { target: "passed", method: "stochastic", epochs: "120", learning_rate: "0.01", validation_fraction: "0.2" };

export function exampleFile() {
  let state = 2024;
  const uniform = () => (state = (state * 48271) % 2147483647) / 2147483647; // Lehmer's generator
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const student = () => {
    const study = Math.max(0, 12 + 4 * normal());
    const sleep = 8.4 - 0.13 * study + 0.8 * normal();
    const passes = 0.9 * (study - 10.5) + 2.4 * (sleep - 7) + 1.1 * normal() > 0;
    return `${study.toFixed(1)},${sleep.toFixed(1)},${passes ? "yes" : "no"}\n`;
  };
  const lines = ["study_hours,sleep_hours,passed\n", ...Array.from({ length: ROWS }, student)];
  return Object.assign(new File(lines, "students.csv", { type: "text/csv" }), { isExample: true });
}
