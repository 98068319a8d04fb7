// A view is stored again only when the study has changed it, so that a reader's own choice of columns stays.
function rememberViews(views) {
  localStorage.setItem("mlflow.workflowType_v1", JSON.stringify("machine_learning"));
  localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true"); // its panel would hide the scores
  for (const [experiment, view] of Object.entries(views)) {
    if (localStorage.getItem(`study.view.${experiment}`) !== view) {
      localStorage.setItem(`MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`, view);
      localStorage.setItem(`study.view.${experiment}`, view);
    }
  }
}
