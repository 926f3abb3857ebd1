"""The projects, each with its settings and its last try."""

from fastapi import Response

from tenderhall_base.wire.common import Name
from tenderhall_federation.state import projects
from tenderhall_federation.web import form_suggestions
from tenderhall_federation.web.layout import Private, new_router

router = new_router()


@router.get("/ui/projects")
async def read_projects(view: Private) -> Response:
    return await view.page("project_list.html", projects=(await projects.listing(view.db)).projects)


@router.get("/ui/projects/{name}")
async def read_project(view: Private, name: Name) -> Response:
    project = await projects.read(view.db, name)
    return await view.page("project_detail.html", project=project, agents=await form_suggestions.agents(view.hall))
