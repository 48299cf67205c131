// The color theme follows the system until the theme button overrides it.
// This is a blocking script, so that the stored theme applies before the first paint.

document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";

function toggleTheme() {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const { style } = document.documentElement;
  const theme = (style.colorScheme || systemTheme) === "dark" ? "light" : "dark";
  style.colorScheme = theme === systemTheme ? "" : theme;
  if (theme === systemTheme) localStorage.removeItem("theme");
  else localStorage.setItem("theme", theme);
}

addEventListener("click", (event) => {
  if (event.target.id !== "toggle-theme") return;
  toggleTheme();
  if (event.detail) document.getElementById("text")?.focus();
});
